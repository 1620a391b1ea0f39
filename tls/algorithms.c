/* The versions, ciphers and groups that a user chooses. OpenSSL passes over the words of a list
 * that it does not know, so each word is first tried alone. */
#include "base/memory.h"
#include "base/text.h"
#include "tls/openssl.h"

/* A wide word such as ALL must not let in suites with no certificate or no encryption. */
#define NEVER_ALLOWED ":!aNULL:!eNULL"

/* What has been chosen so far, as OpenSSL's lists. */
struct selection {
    SSL_CTX *settings;
    struct text ciphers_1_2, ciphers_1_3, groups;
};

static void selection_release(struct selection *selection)
{
    text_release(&selection->ciphers_1_2);
    text_release(&selection->ciphers_1_3);
    text_release(&selection->groups);
    ERR_clear_error();
}

static void add_word(struct text *list, const char *word)
{
    text_format(list, "%s%s", list->size ? ":" : "", word);
    must(list->failed ? NULL : list);
}

static bool set_ciphers_1_2(SSL_CTX *settings, const char *list)
{
    TEXT(safe);
    text_format(&safe, "%s" NEVER_ALLOWED, list);
    return SSL_CTX_set_cipher_list(settings, must(safe.data));
}

static bool take_cipher(struct selection *selection, const char *word)
{
    if (strncmp(word, "TLS_", strlen("TLS_")) == 0 && !strstr(word, "_WITH_")) {
        add_word(&selection->ciphers_1_3, word);
        return SSL_CTX_set_ciphersuites(selection->settings, word);
    }
    if (strstr(word, "_WITH_"))
        word = OPENSSL_cipher_name(word);
    add_word(&selection->ciphers_1_2, word);
    /* An operator selects nothing, and what it excludes may be gone from OpenSSL, as RC4 is. */
    return strchr("!-+@", *word) || set_ciphers_1_2(selection->settings, word);
}

static bool take_group(struct selection *selection, const char *word)
{
    add_word(&selection->groups, word);
    return SSL_CTX_set1_groups_list(selection->settings, word);
}

static int take_words(struct selection *selection, const char *const *words, size_t count,
                      bool (*take)(struct selection *selection, const char *word), const char *noun,
                      struct problem *problem)
{
    TEXT(all);
    for (size_t i = 0; i < count; i++)
        add_word(&all, words[i]);
    char *rest = all.data;
    for (const char *word; (word = strsep(&rest, ":, "));)
        if (*word && !take(selection, word))
            return problem_set(problem, -EINVAL, "\"%.100s\" is not %s", word, noun);
    return 0;
}

void tls_context_require_1_3(struct tls_context *context)
{
    SSL_CTX_set_min_proto_version(context->settings, TLS1_3_VERSION);
}

int tls_context_set_ciphers(struct tls_context *context, const char *const *words, size_t count,
                            struct problem *problem)
{
    SSL_CTX *settings = context->settings;
    AT_EXIT(selection_release) struct selection chosen = {.settings = settings};
    TRY(take_words(&chosen, words, count, take_cipher,
                   "a cipher that weft can use, such as ECDHE-RSA-AES128-GCM-SHA256", problem));
    if ((!chosen.ciphers_1_2.size && !chosen.ciphers_1_3.size) ||
        (chosen.ciphers_1_3.size && !SSL_CTX_set_ciphersuites(settings, chosen.ciphers_1_3.data)) ||
        (chosen.ciphers_1_2.size && !set_ciphers_1_2(settings, chosen.ciphers_1_2.data)))
        return problem_set(problem, -EINVAL, "the list leaves no cipher");
    SSL_CTX_set_options(settings, SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_dh_auto(settings, 1);
    return 0;
}

int tls_context_set_groups(struct tls_context *context, const char *const *words, size_t count,
                           struct problem *problem)
{
    AT_EXIT(selection_release) struct selection chosen = {.settings = context->settings};
    TRY(take_words(&chosen, words, count, take_group,
                   "a group that weft can use, such as X25519 or P-256", problem));
    if (!chosen.groups.size || !SSL_CTX_set1_groups_list(context->settings, chosen.groups.data))
        return problem_set(problem, -EINVAL, "the list is empty, or names a group twice");
    return 0;
}
