#include "net/loop.h"

#include <signal.h>

#include "net/clock.h"

Loop *loop_new(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    Loop *loop = event_base_new_with_config(config);
    event_config_free(config);
    return loop;
}

void loop_set_timer(LoopEvent *timer, int64_t delay_ns)
{
    delay_ns = CLAMP(delay_ns, 0, 3600 * SECOND) + MICROSECOND - 1;
    evtimer_add(timer, &((struct timeval){delay_ns / SECOND, delay_ns % SECOND / MICROSECOND}));
}

LoopEvent *loop_on_signal(Loop *loop, int signal, event_callback_fn callback, void *context)
{
    LoopEvent *event = evsignal_new(loop, signal, callback, context);
    evsignal_add(event, NULL);
    return event;
}
