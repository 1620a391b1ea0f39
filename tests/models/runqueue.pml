/* sched/primitives/runqueue.c: an owner that pushes and takes back, and two thieves. The ring is small, so that
 * its slots are reused while a thief still copies them. Every strand must be taken exactly once. */

#define SIZE 3
#define STRANDS 4
#define THIEVES 2

byte head, tail, slots[SIZE];
bool taken[STRANDS + 1];
bool all_pushed;

inline copy()
{
    for (i : 0 .. count - 1) {
        into[i] = slots[(seen + i) % SIZE]
    }
}

inline take(limit)
{
    seen = head;
    do
    :: atomic {
           count = (tail - seen + 1) / 2;
           count = (count > limit -> limit : count)
       }
       if
       :: count == 0 -> break
       :: else
       fi;
#ifndef FLAW_COPY_AFTER_CLAIM
       copy();
#endif
       if
       :: atomic { head == seen -> head = seen + count }; break
       :: atomic { head != seen -> seen = head }
       fi
    od;
#ifdef FLAW_COPY_AFTER_CLAIM
    copy();
#endif
    atomic {
        for (i : 0 .. count - 1) {
            assert(into[i] != 0 && !taken[into[i]]);
            taken[into[i]] = true;
            into[i] = 0
        }
        seen = 0; count = 0; i = 0
    }
}

active proctype owner()
{
    byte seen, count, i, into[1], next = 1;
    do
    :: next <= STRANDS && tail - head < SIZE ->
#ifdef FLAW_PUBLISH_BEFORE_STORE
       tail++;
       slots[(tail - 1) % SIZE] = next;
#else
       slots[tail % SIZE] = next;
       tail++;
#endif
       next++
    :: head != tail -> take(1)
    :: next > STRANDS && head == tail -> break
    od;
    all_pushed = true
}

active [THIEVES] proctype thief()
{
    byte seen, count, i, into[2];
end:
    do
    :: head != tail -> take(2)
    od
}

active proctype checker()
{
    byte strand;
    timeout;
    assert(all_pushed);
    for (strand : 1 .. STRANDS) {
        assert(taken[strand])
    }
}
