/* Turns the bytes that a server sends on a WebSocket into messages, and keeps those until they are
 * taken. Between messages it holds no other memory. Nothing here parks. */
#pragma once

#include "base/queue.h"
#include "base/text.h"
#include "http/websocket.h"

enum { MESSAGE_LIMIT_MIB = 16, UNREAD_LIMIT_MIB = 1 };

struct message {
    struct queue_link link;
    enum websocket_opcode kind; /* text or binary */
    struct text payload;
};

/* NULL is allowed. */
void message_free(struct message *message);

/* What is kept of the messages that nobody has taken. */
enum message_keeping {
    KEEP_NONE,
    KEEP_NEWEST, /* the last one, and as many before it as fit in UNREAD_LIMIT_MIB */
    KEEP_ALL,    /* while somebody is about to take them */
};

/* It must not be moved. */
struct message_reader {
    void (*on_ping)(struct message_reader *reader, struct slice payload);
    enum message_keeping keeping;
    uint64_t dropped;    /* by KEEP_NEWEST */
    unsigned close_code; /* 0 until a Close frame has come */

    /* The rest is private. */
    struct queue unread;
    size_t unread_size;
    struct wslay_event_context *parser;
    struct websocket_frames frames;
    struct message *partial;
    struct slice input;
    struct text close_frame; /* what has come of it */
    struct text control;     /* the payload of the control frame at hand, or of the Close frame */
    uint8_t opcode;          /* of the frame at hand */
    bool is_final;
    int error;
};

/* The caller then sets the first two members. */
void message_reader_init(struct message_reader *reader);
void message_reader_release(struct message_reader *reader);

/* Takes all the bytes, and ignores those after a Close frame. Returns 0; or -EPROTO, -EMSGSIZE or
 * -ENOMEM, and then the same for all later calls. */
MUST_CHECK int message_reader_feed(struct message_reader *reader, struct slice bytes);

/* The oldest unread message, which the caller frees; or NULL. */
struct message *message_reader_take(struct message_reader *reader);

void message_reader_drop_unread(struct message_reader *reader);

/* What came after the code in the Close frame. */
struct slice message_reader_close_reason(const struct message_reader *reader);
