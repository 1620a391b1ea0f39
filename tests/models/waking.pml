/* sched/worker.c, mail.c and steal.c: workers that sleep, wake each other and steal one strand,
 * while another thread mails it. The strand ends once it has heard all the news.
 *
 * Only one worker may touch the strand at a time, and nobody once it is freed. When nothing can move
 * any more, it must have ended, so no wake-up was lost; and a thief can be woken again. */

#define WORKERS 2
#define NEWS 2
#define YIELDS 1

mtype = { WAITING, SCHEDULED, ENDED };

bool sleeping[WORKERS], asked_to_steal[WORKERS], wake_fd[WORKERS], searching;
bool in_mailbox[WORKERS], in_ready[WORKERS], in_offered[WORKERS];

mtype state = WAITING;
byte owner, news, heard, yields, touching;
bool offered, mailed, freed;
bool supervised = true, locked; /* the supervisor's list, through which mail finds the strand */

inline touch()
{
    atomic { assert(!freed && touching == 0 && owner == me && !offered); touching++ }
}

inline wake(whom)
{
    if
    :: atomic { sleeping[whom] -> sleeping[whom] = false }; wake_fd[whom] = true
    :: !sleeping[whom]
    fi
}

inline post()
{
    atomic { assert(!freed); other = owner }
    atomic { assert(!freed); in_mailbox[other] = true }
    wake(other);
    other = 0
}

inline receive_mail()
{
    mailed = false;
    touch();
    heard = news;
    if
    :: state == ENDED -> freed = true
    :: state == WAITING -> state = SCHEDULED; in_ready[me] = true
    :: else
    fi;
    touching--
}

inline mail_read()
{
    if
    :: atomic { in_mailbox[me] -> in_mailbox[me] = false; assert(!freed) }
       if
#ifndef FLAW_READ_MAIL_OF_OFFERED
       :: offered -> post()
#endif
       :: else ->
          if
          :: owner != me -> post()
          :: else -> receive_mail()
          fi
       fi
    :: !in_mailbox[me]
    fi
}

/* Whether there is a backlog, and which sleeper is found, are left open. */
inline steal_offer()
{
    if
    :: in_ready[me] && !mailed ->
       atomic { in_ready[me] = false; offered = true }
       in_offered[me] = true;
       select (other : 0 .. WORKERS - 1);
       if
       :: other != me && sleeping[other] ->
          if
          :: atomic { !searching -> searching = true }; asked_to_steal[other] = true; wake(other)
          :: searching
          fi
       :: true
       fi;
       other = 0
    :: true
    fi
}

inline steal_from_others()
{
    if
    :: atomic { in_offered[owner] && owner != me -> in_offered[owner] = false }
#ifdef FLAW_UNOFFER_BEFORE_OWNING
       offered = false;
       owner = me;
#else
       owner = me;
       offered = false;
#endif
       in_ready[me] = true
    :: true
    fi
}

inline end_search()
{
    if
    :: atomic { asked_to_steal[me] -> asked_to_steal[me] = false }; searching = false
    :: !asked_to_steal[me]
    fi
}

inline take_turn()
{
    touch();
    if
    :: heard == NEWS ->
       atomic { !locked -> supervised = false }
       state = ENDED;
#ifdef FLAW_FREE_WITH_MAIL_UNDER_WAY
       freed = true
#else
       freed = !mailed
#endif
    :: heard < NEWS && yields < YIELDS -> yields++; in_ready[me] = true
    :: heard < NEWS -> state = WAITING
    fi;
    touching--
}

inline run_ready()
{
    if
    :: atomic { in_ready[me] -> in_ready[me] = false }; take_turn()
    :: atomic { in_offered[me] -> in_offered[me] = false }; offered = false; take_turn()
    :: !in_ready[me] && !in_offered[me]
    fi
}

inline enter_ring()
{
    if
    :: in_ready[me] || in_offered[me]
    :: else ->
#ifndef FLAW_LOOK_BEFORE_ANNOUNCING_SLEEP
       sleeping[me] = true;
#endif
       if
       :: in_mailbox[me]
       :: else ->
          if
#ifndef FLAW_SLEEP_THROUGH_A_STEAL_REQUEST
          :: asked_to_steal[me]
#endif
          :: else ->
#ifdef FLAW_LOOK_BEFORE_ANNOUNCING_SLEEP
             sleeping[me] = true;
#endif
             atomic { wake_fd[me] -> wake_fd[me] = false }
          fi
       fi;
       sleeping[me] = false
    fi
}

active [WORKERS] proctype worker()
{
    byte me = _pid, other;
    do
    :: mail_read();
       steal_offer();
       steal_from_others();
       end_search();
       run_ready();
       enter_ring()
    od
}

/* There may be mail with no news in it, as when an inspection asks. */
active proctype sender()
{
    byte letters, other;
    for (letters : 1 .. NEWS + 1) {
        atomic { news = (letters < NEWS -> letters : NEWS); locked = true }
        if
        :: supervised ->
           if
           :: atomic { !mailed -> mailed = true }; post()
           :: mailed
           fi
        :: else
        fi;
        locked = false
    }
}

active proctype checker()
{
    timeout;
    assert(freed && !searching)
}
