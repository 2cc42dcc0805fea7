#include "net/resolver.h"

#include "net/clock.h"
#include "net/detached.h"
#include "net/endpoint.h"
#include "net/tcp.h"

/* A healthy name server answers within this, so a name that has moved is followed at once. */
#define REFRESH_WAIT (200 * MILLISECOND)

typedef struct {
    char *address;
    char **numbers;
    GError *error;
} Answer;

struct Resolver {
    Loop *loop;
    char *address;
    bool numeric;
    char **numbers;
    GError *error; /* why there are no numbers */
    Detached *query;
    GQueue lookups;
};

struct Lookup {
    Resolver *resolver;
    LoopEvent *due;
    LookupDone *done;
    void *context;
};

static char **spell_out(const TcpAddresses *found)
{
    g_autoptr(GStrvBuilder) numbers = g_strv_builder_new();
    for (; found; found = found->ai_next) {
        char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
        getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
        g_autofree char *number =
            g_strdup_printf(found->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
        g_strv_builder_add(numbers, number);
    }
    return g_strv_builder_end(numbers);
}

static void ask(void *job)
{
    Answer *answer = job;
    g_autoptr(TcpAddresses) found = tcp_resolve(answer->address, &answer->error);
    answer->numbers = found ? spell_out(found) : NULL;
}

static void answer_free(void *job)
{
    Answer *answer = job;
    g_free(answer->address);
    g_strfreev(answer->numbers);
    g_clear_error(&answer->error);
    g_free(answer);
}

/* A failure keeps the earlier numbers: whether they still hold shows on connecting. */
static void on_answer(void *job, void *self)
{
    Resolver *resolver = self;
    Answer *answer = job;
    resolver->query = NULL;
    if (answer->numbers) {
        g_strfreev(resolver->numbers);
        resolver->numbers = g_steal_pointer(&answer->numbers);
    } else {
        g_clear_error(&resolver->error);
        resolver->error = g_steal_pointer(&answer->error);
    }
    for (GList *link = resolver->lookups.head; link; link = link->next)
        event_active(((Lookup *)link->data)->due, EV_TIMEOUT, 0);
}

Resolver *resolver_new(Loop *loop, const char *address)
{
    Resolver *resolver = g_new(Resolver, 1);
    *resolver = (Resolver){loop, g_strdup(address), endpoint_is_numeric(address)};
    if (resolver->numeric)
        resolver->numbers = g_strdupv((char *[]){resolver->address, NULL});
    return resolver;
}

void resolver_free(Resolver *resolver)
{
    if (!resolver)
        return;
    detached_abandon(resolver->query);
    g_free(resolver->address);
    g_strfreev(resolver->numbers);
    g_clear_error(&resolver->error);
    g_free(resolver);
}

const char *resolver_address(const Resolver *resolver)
{
    return resolver->address;
}

char **resolver_numbers(const Resolver *resolver)
{
    return resolver->numbers;
}

void lookup_cancel(Lookup *lookup)
{
    if (!lookup)
        return;
    g_queue_remove(&lookup->resolver->lookups, lookup);
    event_free(lookup->due);
    g_free(lookup);
}

static void on_due(EVENT_ARGUMENTS, void *self)
{
    Lookup lookup = *(Lookup *)self;
    char **numbers = lookup.resolver->numbers;
    lookup_cancel(self);
    lookup.done(numbers, numbers ? NULL : lookup.resolver->error, lookup.context);
}

Lookup *resolver_look_up(Resolver *resolver, bool refresh, LookupDone *done, void *context)
{
    static const DetachedSteps steps = {ask, on_answer, answer_free};
    Lookup *lookup = g_new(Lookup, 1);
    *lookup = (Lookup){resolver, evtimer_new(resolver->loop, on_due, lookup), done, context};
    g_queue_push_tail(&resolver->lookups, lookup);
    bool must_ask = !resolver->numbers || (refresh && !resolver->numeric);
    if (resolver->numbers)
        loop_set_timer(lookup->due, must_ask ? REFRESH_WAIT : 0);
    if (must_ask && !resolver->query) {
        Answer *answer = g_new0(Answer, 1);
        answer->address = g_strdup(resolver->address);
        resolver->query = detached_start(resolver->loop, &steps, answer, resolver);
    }
    return lookup;
}
