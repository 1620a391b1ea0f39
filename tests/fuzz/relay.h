/* Passes messages from a channel to HTTP/1, as the proxy does, and checks what comes out.
 *
 * An account tells what weft took the messages to be. Each line is a word and hexadecimal strings:
 * `request METHOD TARGET AUTHORITY` or `response STATUS`, then `field NAME VALUE` for each,
 * `body BYTES`, `trailer NAME VALUE` for each, and `end` if the message was whole. */
#pragma once

#include "http/h1/h1.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/wire.h"

struct account {
    struct text lines;
    size_t whole_size; /* up to the last `end` */
    int error;         /* that stopped the reading */
};

#define ACCOUNT(name) AT_EXIT(account_release) struct account name = {0}

void account_release(struct account *account);

/* Requires the same whole messages in both. */
void account_require_same(const struct account *a, const struct account *b);

/* Tells of a message that weft has made itself, and writes it. */
void relay_made_request(const struct http_head *head, struct slice body, struct h1 *to,
                        struct account *account);

/* One message, after any interim ones. Returns whether it was read to its end. */
bool relay_message(struct http_channel *from, struct h1 *to, struct account *account);

/* HTTP/1 requests, until the connection ends. */
void relay_requests(struct wire *client, struct wire *server, struct account *account);

/* Serves a stream of HTTP/2 or HTTP/3: relays its request, and checks that. The answer is what the
 * server was sent, so that flow control has something to hold back. */
void relay_stream(struct http_channel *channel, void *unused);

/* The request that responses answer. */
enum question {
    QUESTION_GET,
    QUESTION_HEAD,
    QUESTION_OLD,
    QUESTION_TRAILERS,
    QUESTION_UPGRADE,
    QUESTION_COUNT
};

/* Has `asker`, which is a server's codec, read the question, and writes that to `server`. */
void relay_question(enum question question, struct h1 *asker, struct http_channel *server);

/* HTTP/1 responses to the same question, until the connection ends. */
void relay_responses(enum question question, struct wire *server, struct wire *client,
                     struct account *account);

/* As a server would, resets `client` if a close could pass for the end of a body. */
void relay_hang_up(const struct h1 *asker, struct wire *client);

/* Both require that weft reads in its own output what the account tells, and write a case for
 * tests/fuzz/second_opinion.py to `relay_cases` unless that is NULL. `input` is what the peer sent,
 * if that was HTTP/1. */
void check_requests(struct slice input, struct wire *server, const struct account *account);
void check_responses(enum question question, struct slice input, struct wire *client,
                     const struct account *account);

extern FILE *relay_cases;
