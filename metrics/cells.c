#include "metrics/cells.h"

#include "base/macros.h"
#include "base/memory.h"
#include "base/thread.h"

#include <assert.h>
#include <stdatomic.h>

struct cell {
    cell_link next;
    unsigned variant;
    _Atomic int64_t value;
    /* Histograms only. An integer sum would wrap within weeks under 10,000 requests in flight. */
    _Atomic double sum_ns;
    _Atomic uint64_t buckets[];
};

static unsigned worker_count = 1;

#define PEEK(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define FOLLOW(link) atomic_load_explicit(&(link), memory_order_acquire)

/* Enough for a number with one writer, and far cheaper than an atomic addition. */
#define RAISE(object, amount) \
    atomic_store_explicit(&(object), PEEK(object) + (amount), memory_order_relaxed)

#define FOR_EACH_CELL(cell, cells)                                           \
    for (unsigned worker_ = 0; worker_ < worker_count; worker_++)            \
        for (const struct cell *(cell) = first_cell(cells, worker_); (cell); \
             (cell) = FOLLOW((cell)->next))

static struct cell *first_cell(const struct cells *cells, unsigned worker)
{
    assert(worker < worker_count);
    cell_link *chains = FOLLOW(cells->chains);
    return chains ? FOLLOW(chains[worker]) : NULL;
}

static cell_link *new_chains(void)
{
    return memory_exclusive(worker_count * sizeof(cell_link));
}

/* Several workers may get here at once; the first one's chains stay. */
static cell_link *ensure_chains(struct cells *cells)
{
    cell_link *chains = FOLLOW(cells->chains);
    if (chains)
        return chains;
    cell_link *fresh = new_chains();
    if (atomic_compare_exchange_strong(&cells->chains, &chains, fresh))
        return fresh;
    free(fresh);
    return chains;
}

__attribute__((cold, noinline)) static struct cell *
append_cell(struct cells *cells, unsigned variant, size_t bucket_count)
{
    cell_link *chains = ensure_chains(cells);
    if (!chains)
        return NULL;
    struct cell *cell = memory_exclusive(sizeof *cell + bucket_count * sizeof cell->buckets[0]);
    if (!cell)
        return NULL;
    cell->variant = variant;

    cell_link *end = &chains[thread_index()];
    while (PEEK(*end))
        end = &PEEK(*end)->next;
    atomic_store_explicit(end, cell, memory_order_release);
    return cell;
}

static inline struct cell *own_cell(struct cells *cells, unsigned variant, size_t bucket_count)
{
    for (struct cell *cell = first_cell(cells, thread_index()); cell; cell = PEEK(cell->next))
        if (LIKELY(cell->variant == variant))
            return cell;
    return append_cell(cells, variant, bucket_count);
}

void cells_add(struct cells *cells, unsigned variant, int64_t amount)
{
    struct cell *cell = own_cell(cells, variant, 0);
    if (LIKELY(cell))
        RAISE(cell->value, amount);
}

void cells_observe(struct cells *cells, uint64_t duration_ns)
{
    struct cell *cell = own_cell(cells, 0, BUCKET_COUNT);
    if (UNLIKELY(!cell))
        return;
    _Atomic uint64_t *bucket = &cell->buckets[bucket_of(duration_ns)];
    RAISE(*bucket, 1);
    RAISE(cell->sum_ns, (double)duration_ns);
}

unsigned cells_next_variant(const struct cells *cells, unsigned from)
{
    unsigned lowest = NO_VARIANT;
    FOR_EACH_CELL(cell, cells)
        if (cell->variant >= from)
            lowest = MIN(lowest, cell->variant);
    return lowest;
}

int64_t cells_sum(const struct cells *cells, unsigned variant)
{
    int64_t sum = 0;
    FOR_EACH_CELL(cell, cells)
        if (cell->variant == variant)
            sum += PEEK(cell->value);
    return sum;
}

void cells_distribution(const struct cells *cells, struct distribution *distribution)
{
    *distribution = (struct distribution){0};
    FOR_EACH_CELL(cell, cells) {
        distribution->sum_ns += PEEK(cell->sum_ns);
        for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
            uint64_t count = PEEK(cell->buckets[bucket]);
            distribution->buckets[bucket] += count;
            distribution->count += count;
        }
    }
}

unsigned cells_raise_workers(unsigned count)
{
    unsigned earlier_count = worker_count;
    worker_count = MAX(worker_count, count);
    return earlier_count;
}

void cells_widen(struct cells *cells, unsigned earlier_count)
{
    cell_link *narrow = cells->chains;
    if (!narrow)
        return;
    cell_link *wide = must(new_chains());
    for (unsigned worker = 0; worker < earlier_count; worker++)
        wide[worker] = narrow[worker];
    cells->chains = wide;
    free(narrow);
}

void cells_release(struct cells *cells)
{
    for (unsigned worker = 0; worker < worker_count; worker++) {
        for (struct cell *cell = first_cell(cells, worker), *next; cell; cell = next) {
            next = cell->next;
            free(cell);
        }
    }
    free(cells->chains);
}
