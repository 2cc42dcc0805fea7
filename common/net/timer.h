/* Timers in nanoseconds. */
#pragma once

#include <event2/event.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t unix_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Sets or moves a timer. A delay below zero counts as none. */
static inline void timer_after_ns(struct event *timer, int64_t delay_ns)
{
    int64_t ns = delay_ns > 0 ? delay_ns : 0;
    /* The loop would count from the start of its turn. */
    event_base_update_cache_time(event_get_base(timer));
    evtimer_add(timer, (&(struct timeval){ns / NS_PER_S, ns % NS_PER_S / NS_PER_US}));
}
