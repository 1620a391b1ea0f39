/* wslay checks the frames. Its context takes 8 KiB, so one exists only while a message is under
 * way. It buffers nothing and answers nothing. */
#include "load/websocket/reader.h"

#include "base/error.h"

#include <stdlib.h>
#include <wslay/wslay.h>

enum { CODE_SIZE = 2, CONTROL_PAYLOAD_LIMIT = 125 };

void message_free(struct message *message)
{
    if (message)
        text_release(&message->payload);
    free(message);
}

static size_t footprint(const struct message *message)
{
    return sizeof *message + message->payload.size;
}

struct message *message_reader_take(struct message_reader *reader)
{
    if (queue_is_empty(&reader->unread))
        return NULL;
    struct message *message = CONTAINER_OF(queue_take_first(&reader->unread), struct message, link);
    reader->unread_size -= footprint(message);
    return message;
}

void message_reader_drop_unread(struct message_reader *reader)
{
    while (!queue_is_empty(&reader->unread))
        message_free(message_reader_take(reader));
}

struct slice message_reader_close_reason(const struct message_reader *reader)
{
    struct slice payload = text_slice(&reader->control);
    return payload.size > CODE_SIZE ? slice_after(payload, CODE_SIZE) : SLICE("");
}

static bool is_over(const struct message_reader *reader)
{
    return reader->error || reader->close_code;
}

static ssize_t give_input(wslay_event_context_ptr parser, uint8_t *into, size_t capacity, int flags,
                          void *argument)
{
    (void)flags;
    struct message_reader *reader = argument;
    struct slice bytes = slice_first(reader->input, capacity);
    if (bytes.size == 0 || is_over(reader)) {
        wslay_event_set_error(parser, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    slice_put((char *)into, bytes);
    reader->input = slice_after(reader->input, bytes.size);
    return (ssize_t)bytes.size;
}

static void begin_frame(wslay_event_context_ptr parser,
                        const struct wslay_event_on_frame_recv_start_arg *frame, void *argument)
{
    (void)parser;
    struct message_reader *reader = argument;
    if (is_over(reader))
        return;
    reader->opcode = frame->opcode;
    reader->is_final = frame->fin;
    if (wslay_is_ctrl_frame(frame->opcode))
        return;
    if (!reader->partial && (reader->partial = malloc(sizeof *reader->partial)))
        *reader->partial = (struct message){.kind = frame->opcode};
    if (!reader->partial)
        reader->error = -ENOMEM;
    else if (frame->payload_length > (MESSAGE_LIMIT_MIB << 20) - reader->partial->payload.size)
        reader->error = -EMSGSIZE;
}

static void add_payload(wslay_event_context_ptr parser,
                        const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *argument)
{
    (void)parser;
    struct message_reader *reader = argument;
    if (is_over(reader))
        return;
    struct text *payload =
        wslay_is_ctrl_frame(reader->opcode) ? &reader->control : &reader->partial->payload;
    text_add(payload, (struct slice){(const char *)chunk->data, chunk->data_length});
    if (payload->failed)
        reader->error = -ENOMEM;
}

static void keep(struct message_reader *reader, struct message *message)
{
    if (reader->keeping == KEEP_NONE) {
        message_free(message);
        return;
    }
    while (reader->keeping == KEEP_NEWEST && reader->unread_size > 0 &&
           reader->unread_size + footprint(message) > UNREAD_LIMIT_MIB << 20) {
        message_free(message_reader_take(reader));
        reader->dropped++;
    }
    queue_append(&reader->unread, &message->link);
    reader->unread_size += footprint(message);
}

/* wslay would refuse the codes that were registered after RFC 6455, such as 1012 for a restart. */
static void take_close(struct message_reader *reader)
{
    const uint8_t *payload = (const uint8_t *)reader->control.data;
    unsigned code = reader->control.size >= CODE_SIZE ? (unsigned)payload[0] << 8 | payload[1] : 0;
    if (reader->control.size == 0)
        reader->close_code = WEBSOCKET_NO_CODE;
    else if (websocket_code_can_be_sent(code))
        reader->close_code = code;
    else
        reader->error = -EPROTO;
}

static void end_frame(wslay_event_context_ptr parser, void *argument)
{
    (void)parser;
    struct message_reader *reader = argument;
    if (is_over(reader))
        return;
    if (reader->opcode == WEBSOCKET_CLOSE) {
        take_close(reader);
    } else if (wslay_is_ctrl_frame(reader->opcode)) {
        if (reader->opcode == WEBSOCKET_PING)
            reader->on_ping(reader, text_slice(&reader->control));
        text_release(&reader->control);
    } else if (reader->is_final) {
        keep(reader, reader->partial);
        reader->partial = NULL;
    }
}

static int start_parser(struct message_reader *reader)
{
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = give_input,
        .on_frame_recv_start_callback = begin_frame,
        .on_frame_recv_chunk_callback = add_payload,
        .on_frame_recv_end_callback = end_frame,
    };
    wslay_event_context_ptr parser;
    if (wslay_event_context_client_init(&parser, &callbacks, reader) < 0)
        return -ENOMEM;
    wslay_event_config_set_no_buffering(parser, true);
    wslay_event_config_set_max_recv_msg_length(parser, UINT64_MAX);
    wslay_event_shutdown_write(parser);
    reader->parser = parser;
    return 0;
}

static void stop_parser(struct message_reader *reader)
{
    if (reader->parser)
        wslay_event_context_free(reader->parser);
    reader->parser = NULL;
    message_free(reader->partial);
    reader->partial = NULL;
    text_release(&reader->close_frame);
}

static void parse(struct message_reader *reader, struct slice bytes)
{
    reader->input = bytes;
    int result = wslay_event_recv(reader->parser);
    if (!is_over(reader) && (result < 0 || !wslay_event_get_read_enabled(reader->parser)))
        reader->error = result == WSLAY_ERR_NOMEM ? -ENOMEM : -EPROTO;
}

/* When wslay checks the UTF-8 of a Close frame, it skips the size of the code in every piece, not
 * only in the first. So it gets that frame whole, unless the frame is masked or too long. */
static void parse_piece_of_frame(struct message_reader *reader, struct slice piece)
{
    if (!reader->frames.has_closed || reader->frames.header[1] > CONTROL_PAYLOAD_LIMIT) {
        parse(reader, piece);
        return;
    }
    text_add(&reader->close_frame, piece);
    if (reader->close_frame.failed)
        reader->error = -ENOMEM;
    else if (websocket_is_between_frames(&reader->frames))
        parse(reader, text_slice(&reader->close_frame));
}

int message_reader_feed(struct message_reader *reader, struct slice bytes)
{
    if (is_over(reader) || bytes.size == 0)
        return reader->error;
    if (!reader->parser && start_parser(reader) < 0)
        return reader->error = -ENOMEM;
    while (bytes.size > 0 && !is_over(reader)) {
        size_t size = websocket_take_frame(&reader->frames, bytes);
        parse_piece_of_frame(reader, slice_first(bytes, size));
        bytes = slice_after(bytes, size);
    }
    if (is_over(reader) || (!reader->partial && websocket_is_between_frames(&reader->frames)))
        stop_parser(reader);
    return reader->error;
}

void message_reader_init(struct message_reader *reader)
{
    *reader = (struct message_reader){0};
    queue_init(&reader->unread);
}

void message_reader_release(struct message_reader *reader)
{
    stop_parser(reader);
    message_reader_drop_unread(reader);
    text_release(&reader->control);
}
