/* What a route matches is split into cases, each with one host, path, method, scheme, listener and
 * range of clients. The cases of earlier routes are kept in a trie, with a level for each of those
 * and then one for each further condition. A route is hidden if each of its cases is within one in
 * the trie. */
#include "config/server/hidden_routes.h"

#include "base/memory.h"

#include <limits.h>
#include <search.h>

/* A route with more methods, named conditions or cases from its lists is left out. Only so many
 * regexes are tried on paths. */
enum { METHOD_LIMIT = 64, NAMED_LIMIT = 16, CASE_LIMIT = 16384, REGEX_LIMIT = 32 };

/* An empty word stands for anything. A host that starts with a dot stands for all that end with it,
 * and a path for all that start with it: a whole path includes its NUL. A range of clients is its
 * family and then its bits, a byte for each, so it too stands for all that start with it. */
enum level { HOST, PATH, METHOD, SCHEME, LISTENER, CLIENT, LEVEL_COUNT };

struct conditions {
    struct slice words[2 * NAMED_LIMIT + REGEX_LIMIT + 1];
    size_t count;
};

struct trie_node {
    const struct trie_node *parent;
    struct slice word;
    const struct route_config *route; /* the first with a case that ends here */
};

struct finder {
    const struct server_config *config;
    struct arena arena;
    void *nodes; /* by parent and word; the root is NULL */
    const struct regex *regexes[REGEX_LIMIT];
    size_t regex_count;

    /* Of the route in hand. */
    const struct route_config *route;
    struct slice words[LEVEL_COUNT];
    struct conditions demanded, implied;     /* what it asks of a request; all that then holds */
    const struct route_config *first, *last; /* of the routes that take its cases */
};

#define WORD(finder, ...) checked(ARENA_JOIN(&(finder)->arena, __VA_ARGS__))

static struct slice checked(struct slice joined)
{
    must((void *)joined.data);
    return joined;
}

static int compare(const void *left, const void *right)
{
    const struct trie_node *a = left, *b = right;
    if (a->parent != b->parent)
        return (uintptr_t)a->parent < (uintptr_t)b->parent ? -1 : 1;
    if (a->word.size != b->word.size)
        return a->word.size < b->word.size ? -1 : 1;
    return memcmp(a->word.data, b->word.data, a->word.size);
}

static struct trie_node *find_child(const struct finder *finder, const struct trie_node *parent,
                                    struct slice word)
{
    struct trie_node *const *found =
        tfind(&(struct trie_node){parent, .word = word}, &finder->nodes, compare);
    return found ? *found : NULL;
}

static struct trie_node *ensure_child(struct finder *finder, const struct trie_node *parent,
                                      struct slice word)
{
    struct trie_node *node = find_child(finder, parent, word);
    if (!node) {
        node = must(arena_allocate(&finder->arena, sizeof *node));
        *node = (struct trie_node){parent, .word = word};
        must(tsearch(node, &finder->nodes, compare));
    }
    return node;
}

/* Steps to the next word that stands for more. */
static struct slice widen(enum level level, struct slice word)
{
    if (level == PATH || level == CLIENT)
        return slice_first(word, word.size - 1);
    do
        word = slice_after(word, level == HOST ? 1 : word.size);
    while (word.size > 0 && word.data[0] != '.');
    return word;
}

/* A route at or below `node` that takes the whole of the case in hand, or NULL. */
static const struct route_config *search(const struct finder *finder, const struct trie_node *node,
                                         enum level level)
{
    const struct route_config *found = node ? node->route : NULL;
    const struct trie_node *child;
    if (level == LEVEL_COUNT) {
        for (size_t i = 0; i < finder->implied.count && !found; i++)
            if ((child = find_child(finder, node, finder->implied.words[i])))
                found = search(finder, child, level);
        return found;
    }
    for (struct slice word = finder->words[level];; word = widen(level, word)) {
        if ((child = find_child(finder, node, word)))
            found = search(finder, child, level + 1);
        if (found || word.size == 0)
            return found;
    }
}

static bool is_taken(struct finder *finder)
{
    const struct route_config *hider = search(finder, NULL, HOST);
    if (!hider)
        return false;
    finder->first = MIN(finder->first, hider);
    finder->last = MAX(finder->last, hider);
    return true;
}

/* Listeners and schemes are few, so routes that name them can take everything between them. */
static bool is_taken_on_each_listener(struct finder *finder)
{
    if (is_taken(finder))
        return true;
    if (finder->words[LISTENER].size > 0)
        return false;
    bool taken = true;
    for (size_t i = 0; i < finder->config->listeners.count && taken; i++) {
        finder->words[LISTENER] = slice_of(finder->config->listeners.items[i].name);
        taken = is_taken(finder);
    }
    finder->words[LISTENER] = SLICE("");
    return taken;
}

static const struct slice schemes[] = {[SCHEME_ANY] = SLICE_INIT(""),
                                       [SCHEME_HTTP] = SLICE_INIT("http"),
                                       [SCHEME_HTTPS] = SLICE_INIT("https")};

static bool is_case_hidden(struct finder *finder)
{
    /* "OPTIONS *" has no path, but is not what a route is for unless it names that method. */
    if (finder->words[PATH].size == 0 && !slice_equals(finder->words[METHOD], SLICE("OPTIONS")))
        finder->words[PATH] = SLICE("/");
    enum scheme own = finder->route->match.scheme;
    for (enum scheme scheme = SCHEME_HTTP; scheme <= SCHEME_HTTPS; scheme++) {
        finder->words[SCHEME] = schemes[scheme];
        if ((own == SCHEME_ANY || own == scheme) && !is_taken_on_each_listener(finder))
            return false;
    }
    return true;
}

static bool add_case(struct finder *finder)
{
    struct trie_node *node = NULL;
    for (enum level level = HOST; level < LEVEL_COUNT; level++)
        node = ensure_child(finder, node, finder->words[level]);
    for (size_t i = 0; i < finder->demanded.count; i++)
        node = ensure_child(finder, node, finder->demanded.words[i]);
    node->route = node->route ?: finder->route;
    return true;
}

static struct slice client_word(struct finder *finder, const struct ip_range *range)
{
    char *word = must(arena_allocate(&finder->arena, 1 + (size_t)range->bits)), *end = word;
    *end++ = (char)range->first.family;
    unsigned start = range->first.family == IP_V6 ? 0 : CHAR_BIT * IP_V4_OFFSET;
    for (unsigned bit = start; bit < range->bits; bit++)
        *end++ = (char)(range->first.bytes[bit / CHAR_BIT] >> (CHAR_BIT - 1 - bit % CHAR_BIT) & 1);
    return (struct slice){word, (size_t)(end - word)};
}

static bool for_all_clients(struct finder *finder, bool (*visit)(struct finder *))
{
    const struct match_config *match = &finder->route->match;
    for (size_t i = 0; i < MAX(match->clients.count, 1); i++) {
        finder->words[CLIENT] =
            match->clients.count ? client_word(finder, &match->clients.items[i]) : SLICE("");
        if (!visit(finder))
            return false;
    }
    return true;
}

/* Stops at the first case of which `visit` says no. */
static bool for_all_cases(struct finder *finder, struct slice path, bool (*visit)(struct finder *))
{
    const struct match_config *match = &finder->route->match;
    for (size_t i = 0; i < MAX(match->hosts.count, 1); i++) {
        struct slice host = slice_of(match->hosts.count ? match->hosts.items[i] : "*");
        for (size_t j = 0; j < MAX(match->methods.count, 1); j++) {
            finder->words[HOST] = slice_after(host, host.data[0] == '*');
            finder->words[PATH] = path;
            finder->words[METHOD] = slice_of(match->methods.count ? match->methods.items[j] : "");
            finder->words[SCHEME] = schemes[match->scheme];
            finder->words[LISTENER] = slice_of(match->listener ?: "");
            if (!for_all_clients(finder, visit))
                return false;
        }
    }
    return true;
}

static struct slice whole_path(const char *path)
{
    return (struct slice){path, strlen(path) + 1};
}

static bool for_all_below(struct finder *finder, const char *prefix, bool (*visit)(struct finder *))
{
    if (prefix[strlen(prefix) - 1] == '/')
        return for_all_cases(finder, slice_of(prefix), visit);
    return for_all_cases(finder, whole_path(prefix), visit) &&
           for_all_cases(finder, WORD(finder, slice_of(prefix), SLICE("/")), visit);
}

/* `otherwise` is for a route with neither a path nor a prefix. */
static bool for_all_paths(struct finder *finder, struct slice otherwise,
                          bool (*visit)(struct finder *))
{
    const struct match_config *match = &finder->route->match;
    for (size_t i = 0; i < match->paths.count; i++)
        if (!for_all_cases(finder, whole_path(match->paths.items[i]), visit))
            return false;
    for (size_t i = 0; i < match->prefixes.count; i++)
        if (!for_all_below(finder, match->prefixes.items[i], visit))
            return false;
    return match->paths.count + match->prefixes.count > 0 ||
           for_all_cases(finder, otherwise, visit);
}

static void imply(struct finder *finder, struct slice condition)
{
    for (size_t i = 0; i < finder->implied.count; i++)
        if (slice_equals(finder->implied.words[i], condition))
            return;
    finder->implied.words[finder->implied.count++] = condition;
}

static void demand(struct finder *finder, struct slice condition)
{
    finder->demanded.words[finder->demanded.count++] = condition;
    imply(finder, condition);
}

/* A name has no line break, so no two conditions share a word. */
static void demand_named(struct finder *finder, struct slice kind, struct slice name,
                         const struct named_condition *condition)
{
    struct slice present = WORD(finder, kind, name, SLICE("\n"));
    if (condition->equals)
        demand(finder, WORD(finder, present, SLICE("is "), slice_of(condition->equals)));
    else if (condition->regex)
        demand(finder,
               WORD(finder, present, SLICE("has "), slice_of(regex_text(condition->regex))));
    else
        demand(finder, condition->present ? present : WORD(finder, present, SLICE("absent")));
    if (condition->equals || condition->regex)
        imply(finder, present);
}

static void demand_header(struct finder *finder, const struct named_condition *header)
{
    char *lower = must(arena_string(&finder->arena, slice_of(header->name)));
    for (char *at = lower; *at; at++)
        *at = ascii_lower(*at);
    demand_named(finder, SLICE("header "), slice_of(lower), header);
}

static void demand_each(struct finder *finder, struct slice kind,
                        const struct named_conditions *conditions)
{
    for (size_t i = 0; i < conditions->count; i++)
        demand_named(finder, kind, slice_of(conditions->items[i].name), &conditions->items[i]);
}

static bool is_in_all_paths(const struct regex *regex, const struct match_config *match)
{
    for (size_t i = 0; i < match->paths.count; i++)
        if (regex_find(regex, slice_of(match->paths.items[i])) <= 0)
            return false;
    return match->paths.count > 0;
}

static struct slice regex_condition(struct finder *finder, const struct regex *regex)
{
    return WORD(finder, SLICE(" "), slice_of(regex_text(regex)));
}

static void list_conditions(struct finder *finder, bool regex_is_path)
{
    const struct match_config *match = &finder->route->match;
    finder->demanded.count = finder->implied.count = 0;
    for (size_t i = 0; i < match->headers.count; i++)
        demand_header(finder, &match->headers.items[i]);
    demand_each(finder, SLICE("query "), &match->parameters);
    demand_each(finder, SLICE("cookie "), &match->cookies);
    for (size_t i = 0; i < finder->regex_count; i++)
        if (is_in_all_paths(finder->regexes[i], match))
            imply(finder, regex_condition(finder, finder->regexes[i]));
    if (!match->regex || regex_is_path)
        return;
    demand(finder, regex_condition(finder, match->regex));
    if (finder->regex_count < REGEX_LIMIT)
        finder->regexes[finder->regex_count++] = match->regex;
}

static void warn(const struct finder *finder, struct diagnostics *diagnostics)
{
    struct position position = finder->route->section.position;
    struct position_words first = position_describe(finder->first->section.position, position);
    struct position_words last = position_describe(finder->last->section.position, position);
    if (strcmp(first.text, last.text) == 0)
        diagnostics_warning(diagnostics, position,
                            "this route is never used: the route on %s takes all its requests; the "
                            "first match wins, so move this one above it",
                            first.text);
    else
        diagnostics_warning(diagnostics, position,
                            "this route is never used: routes from %s to %s take all its "
                            "requests; the first match wins, so move this one above them",
                            first.text, last.text);
}

static void examine(struct finder *finder, struct diagnostics *diagnostics)
{
    const struct match_config *match = &finder->route->match;
    struct regex_start start = {.text = SLICE("")};
    if (match->regex && match->paths.count + match->prefixes.count == 0)
        start = regex_start_of(match->regex, &finder->arena);
    struct slice path = start.rest == REGEX_NOTHING ? whole_path(start.text.data) : start.text;
    bool regex_is_path = start.rest != REGEX_UNKNOWN;

    list_conditions(finder, regex_is_path);
    finder->first = finder->route;
    finder->last = finder->config->routes.items;
    if (for_all_paths(finder, path, is_case_hidden))
        warn(finder, diagnostics);
    else
        for_all_paths(finder, regex_is_path ? path : SLICE(""), add_case);
}

static bool is_within_limits(const struct match_config *match)
{
    size_t methods = MAX(match->methods.count, 1);
    size_t lists =
        MAX(match->paths.count + match->prefixes.count, 1) * MAX(match->clients.count, 1);
    return methods <= METHOD_LIMIT &&
           match->headers.count + match->parameters.count + match->cookies.count <= NAMED_LIMIT &&
           (lists == 1 || lists * methods * MAX(match->hosts.count, 1) <= CASE_LIMIT);
}

static void leave_to_arena(__attribute__((unused)) void *node)
{
}

void hidden_routes_warn(const struct server_config *config, struct diagnostics *diagnostics)
{
    struct finder finder = {.config = config};
    for (size_t i = 0; i < config->routes.count; i++) {
        finder.route = &config->routes.items[i];
        if (is_within_limits(&finder.route->match))
            examine(&finder, diagnostics);
    }
    tdestroy(finder.nodes, leave_to_arena);
    arena_release(&finder.arena);
}
