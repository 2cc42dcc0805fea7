#include "merge/verdict/graph/messages.h"

/* How many messages on either side, in the order of time, are weighed as partners. */
enum { NEIGHBOURS = 16 };
#define USUAL_PEER_SHARE 0.95

/* The start or the end of a message. */
typedef struct {
    int64_t time_ns;
    PeerMessage *message;
    bool is_end;
} Moment;

typedef struct {
    int64_t distance_ns;
    PeerMessage *one, *other;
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
    return COMPARE(a->distance_ns, b->distance_ns) ?: COMPARE(a->one, b->one) ?: COMPARE(a->other, b->other);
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

static uint64_t peers_key(const Candidate *pair)
{
    return (uint64_t)MIN(pair->one->trace, pair->other->trace) << 32 |
           MAX(pair->one->trace, pair->other->trace);
}

static void take(const Candidate *pair)
{
    if (pair->one->partner != INDEX_NONE || pair->other->partner != INDEX_NONE)
        return;
    pair->one->partner = pair->other->call;
    pair->other->partner = pair->one->call;
}

/* How often each two ranks could have been partners, and each rank's highest such count. */
typedef struct {
    Index peers, traces;
    uint32_t *votes, *most_votes;
} Poll;

static void vote(Poll *poll, const Candidate *pair)
{
    uint32_t *own = &poll->votes[index_add(&poll->peers, peers_key(pair), 0, poll->peers.count)];
    *own += 1 + can_pair(pair->one, pair->other, 0);
    for (int side = 0; side < 2; side++) {
        uint32_t trace = (side ? pair->other : pair->one)->trace;
        uint32_t *most = &poll->most_votes[index_add(&poll->traces, trace, 0, poll->traces.count)];
        *most = MAX(*most, *own);
    }
}

static bool are_usual_peers(const Poll *poll, const Candidate *pair)
{
    return poll->votes[index_find(&poll->peers, peers_key(pair), 0)] >=
           USUAL_PEER_SHARE *
               MAX(poll->most_votes[index_find(&poll->traces, pair->one->trace, 0)],
                   poll->most_votes[index_find(&poll->traces, pair->other->trace, 0)]);
}

/* A rank of a pipeline that runs alongside often fits as well. But a true peer fits every time, so
 * those that fit most often are tried first. */
void messages_pair(PeerMessage *messages, size_t count, int64_t doubt_ns)
{
    Candidates candidates = list_candidates(messages, count, doubt_ns);
    Poll poll = {.votes = g_new0(uint32_t, candidates.count + 1),
                 .most_votes = g_new0(uint32_t, count + 1)};
    g_auto(Index) voted = {0};
    VEC_EACH(pair, &candidates) {
        size_t known = voted.count;
        if (index_add(&voted, MIN(pair->one->call, pair->other->call),
                      MAX(pair->one->call, pair->other->call), known) == known)
            vote(&poll, pair);
    }
    for (size_t i = 0; i < count; i++)
        messages[i].partner = INDEX_NONE;
    VEC_EACH(pair, &candidates) {
        if (are_usual_peers(&poll, pair))
            take(pair);
    }
    VEC_EACH(pair, &candidates)
        take(pair);
    VEC_FREE(&candidates);
    index_clear(&poll.peers);
    index_clear(&poll.traces);
    g_free(poll.votes);
    g_free(poll.most_votes);
}
