/* Each burst is its struct and then its bytes. */
#include "quic/internal.h"

int quic_queue_push(struct buffer **queue, const struct datagram_burst *burst)
{
    size_t size = sizeof *burst + burst->bytes.size;
    char *room = buffer_reserve(queue, size);
    if (!room)
        return -ENOMEM;
    slice_put(mempcpy(room, burst, sizeof *burst), burst->bytes);
    (*queue)->end += (uint32_t)size;
    return 0;
}

bool quic_queue_pop(struct buffer *queue, struct datagram_burst *burst)
{
    if (buffer_size(queue) == 0)
        return false;
    memcpy(burst, queue->data + queue->start, sizeof *burst);
    burst->bytes.data = queue->data + queue->start + sizeof *burst;
    queue->start += (uint32_t)(sizeof *burst + burst->bytes.size);
    return true;
}
