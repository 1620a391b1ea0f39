/* An input is a byte that says in what steps the rest arrives, and the start of a connection. */
#include "server/tcp/client_hello.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/wire.h"

/* Requires that every byte is still there to be passed on. */
static struct slice read_name(struct slice input, size_t step, char storage[static HOST_SIZE])
{
    struct slice name;
    WIRE(client, .unread = input, .step = step);
    REQUIRE(client_hello_read_name(wire_stream(&client), NEVER, storage, &name) == 0);
    struct slice held = stream_input(wire_stream(&client));
    REQUIRE(held.size + client.unread.size == input.size);
    REQUIRE(held.size == 0 || slice_starts_with(input, held));
    return name;
}

void fuzz_client_hello(struct slice input)
{
    size_t step = take_byte(&input) + 1;
    char storage[2][HOST_SIZE];
    struct slice at_once = read_name(input, 0, storage[0]);
    REQUIRE(slice_equals(at_once, read_name(input, step, storage[1])));
    REQUIRE(at_once.size < HOST_SIZE && is_printable(at_once, ""));
}
