#include "merge/verdict/graph/messages.h"

/* How many messages on either side, in the order of time, are weighed as partners. */
enum { NEIGHBOURS = 16 };
/* Two ranks are peers if they have this share of the pairs that either has with any one rank. */
#define USUAL_PEER_SHARE 0.25

/* The start or the end of a message. */
typedef struct {
    int64_t time_ns;
    PeerMessage *message;
    bool is_end;
} Moment;

typedef struct {
    int64_t distance_ns;
    PeerMessage *one, *other;
    double votes; /* for the two ranks; 0 unless the distance is within the doubt */
} Candidate;

typedef VEC(Candidate) Candidates;

static int compare_moments(const void *left, const void *right)
{
    const Moment *a = left, *b = right;
    return COMPARE(a->message->channel, b->message->channel) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->message, b->message) ?: COMPARE(a->is_end, b->is_end);
}

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    return COMPARE(b->votes, a->votes) ?: COMPARE(a->distance_ns, b->distance_ns) ?: COMPARE(a->one, b->one) ?: COMPARE(a->other, b->other);
}

static bool can_pair(const PeerMessage *a, const PeerMessage *b, int64_t doubt_ns)
{
    return a->channel == b->channel && a->trace != b->trace &&
           (a->direction != b->direction ||
            a->direction == PODPROF__COLLECTIVE_OP__DIRECTION__EITHER) &&
           MAX(a->arrival_ns, b->arrival_ns) <= MIN(a->end_ns, b->end_ns) + doubt_ns;
}

/* From the end of one to the other's end, or to the other's start if it came second. */
static Candidates list_candidates(PeerMessage *messages, size_t count, int64_t doubt_ns)
{
    g_autofree Moment *moments = g_new(Moment, 2 * count + 1);
    for (size_t i = 0; i < count; i++) {
        moments[2 * i] = (Moment){messages[i].arrival_ns, &messages[i], false};
        moments[2 * i + 1] = (Moment){messages[i].end_ns, &messages[i], true};
    }
    SORT(moments, 2 * count, compare_moments);
    Candidates found = {0};
    for (size_t i = 0; i < 2 * count; i++) {
        const Moment *end = &moments[i];
        for (size_t j = i - MIN(i, NEIGHBOURS); end->is_end && j < i; j++) {
            const Moment *before = &moments[j];
            if (can_pair(end->message, before->message, doubt_ns) &&
                (before->is_end || before->time_ns >= end->message->arrival_ns))
                VEC_PUSH(&found, (Candidate){end->time_ns - before->time_ns, end->message,
                                             before->message});
        }
    }
    VEC_SORT(&found, compare_candidates);
    return found;
}

/* Two ranks that may exchange messages. */
typedef struct {
    uint32_t traces[2];
    double votes;
    uint32_t close_pairs;
} Link;

typedef struct {
    Index positions;
    VEC(Link) all;
    uint32_t *most_close_pairs; /* by trace, with any one other */
} Links;

static Link *link_of(Links *links, const Candidate *pair)
{
    uint32_t low = MIN(pair->one->trace, pair->other->trace),
             high = MAX(pair->one->trace, pair->other->trace);
    uint32_t position = index_add(&links->positions, low, high, links->all.count);
    if (position == links->all.count)
        VEC_PUSH(&links->all, (Link){{low, high}});
    return &links->all.at[position];
}

static bool is_usual(const Links *links, const Link *link)
{
    const uint32_t *most = links->most_close_pairs;
    return link->close_pairs >=
           USUAL_PEER_SHARE * MAX(most[link->traces[0]], most[link->traces[1]]);
}

/* Each message votes for every rank that may have released it, the more the closer it was. The
 * candidates must be in the order of their distance. */
static void count_votes(Candidates *candidates, Links *links, int64_t doubt_ns)
{
    g_auto(Index) voted = {0};
    VEC_EACH(pair, candidates) {
        size_t known = voted.count;
        if (pair->distance_ns <= doubt_ns &&
            index_add(&voted, pair->one->call, pair->other->trace, known) == known)
            link_of(links, pair)->votes += 1 - (double)pair->distance_ns / (doubt_ns + 1);
    }
    VEC_EACH(pair, candidates)
        pair->votes = pair->distance_ns <= doubt_ns ? link_of(links, pair)->votes : 0;
}

static bool take(PeerMessage *one, PeerMessage *other)
{
    if (one->partner != INDEX_NONE || other->partner != INDEX_NONE)
        return false;
    one->partner = other->call;
    other->partner = one->call;
    return true;
}

/* Another stage, or a pipeline that runs alongside, often fits as well. But a true peer fits every
 * time, so the ranks that fit most often choose first. */
static void take_close_pairs(const Candidates *candidates, Links *links)
{
    VEC_EACH(pair, candidates) {
        if (!pair->votes || !take(pair->one, pair->other))
            continue;
        Link *link = link_of(links, pair);
        link->close_pairs++;
        for (int side = 0; side < 2; side++) {
            uint32_t *most = &links->most_close_pairs[link->traces[side]];
            *most = MAX(*most, link->close_pairs);
        }
    }
}

typedef VEC(PeerMessage *) Queue;

static int compare_arrivals(const void *left, const void *right)
{
    const PeerMessage *a = *(PeerMessage *const *)left, *b = *(PeerMessage *const *)right;
    return COMPARE(a->arrival_ns, b->arrival_ns) ?: COMPARE(a, b);
}

static void take_in_order(const Queue *sends, const Queue *receives)
{
    size_t next = 0;
    VEC_EACH(receive, receives) {
        while (next < sends->count && (sends->at[next]->partner != INDEX_NONE ||
                                       sends->at[next]->end_ns < (*receive)->arrival_ns))
            next++;
        if (next < sends->count && can_pair(sends->at[next], *receive, 0))
            take(sends->at[next], *receive);
    }
}

/* gloo leaves a send open until its caller asks after it. If the receive came later, their times
 * have nothing in common, but they keep their order. */
static void take_queued(PeerMessage *messages, size_t count, const Links *links, size_t traces)
{
    g_autofree Queue *sends = g_new0(Queue, traces), *receives = g_new0(Queue, traces);
    for (PeerMessage *message = messages; message < messages + count; message++) {
        bool is_send = message->direction == PODPROF__COLLECTIVE_OP__DIRECTION__SEND;
        if (message->partner == INDEX_NONE)
            VEC_PUSH(&(is_send ? sends : receives)[message->trace], message);
    }
    for (size_t trace = 0; trace < traces; trace++) {
        VEC_SORT(&sends[trace], compare_arrivals);
        VEC_SORT(&receives[trace], compare_arrivals);
    }
    VEC_EACH(link, &links->all) {
        for (int side = 0; side < 2 && is_usual(links, link); side++)
            take_in_order(&sends[link->traces[side]], &receives[link->traces[!side]]);
    }
    for (size_t trace = 0; trace < traces; trace++) {
        VEC_FREE(&sends[trace]);
        VEC_FREE(&receives[trace]);
    }
}

void messages_pair(PeerMessage *messages, size_t count, int64_t doubt_ns)
{
    size_t traces = 1;
    for (size_t i = 0; i < count; i++) {
        messages[i].partner = INDEX_NONE;
        traces = MAX(traces, messages[i].trace + (size_t)1);
    }
    Candidates candidates = list_candidates(messages, count, doubt_ns);
    Links links = {.most_close_pairs = g_new0(uint32_t, traces)};
    count_votes(&candidates, &links, doubt_ns);
    VEC_SORT(&candidates, compare_candidates);
    take_close_pairs(&candidates, &links);
    VEC_EACH(pair, &candidates) {
        if (is_usual(&links, link_of(&links, pair)))
            take(pair->one, pair->other);
    }
    take_queued(messages, count, &links, traces);
    VEC_EACH(pair, &candidates)
        take(pair->one, pair->other);
    VEC_FREE(&candidates);
    index_clear(&links.positions);
    VEC_FREE(&links.all);
    g_free(links.most_close_pairs);
}
