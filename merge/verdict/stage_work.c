#include "merge/verdict/stage_work.h"

#define EXPLAINED_SHARE 0.5
#define NS_PER_US 1e3

typedef struct {
    const Podprof__Activities *activities; /* NULL unless it is a stage whose calls were counted */
    double steps;
} Stage;

static Stage stage_of(const Graph *graph, const Lane *lane)
{
    const Podprof__Profile *profile = graph->pod->traces.at[lane->trace].profile;
    bool sends = false;
    for (size_t i = 0; i < profile->n_collective_ops; i++)
        sends |= profile->collective_ops[i]->direction != PODPROF__COLLECTIVE_OP__DIRECTION__GROUP;
    if (!sends || lane_is_host(lane) || !profile->n_steps)
        return (Stage){0};
    const Podprof__Activities *activities = graph->pod->hardware > XPROF__HARDWARE_TYPE__CPU_ONLY
                                                ? graph->pod->cores.at[lane->core].data->activities
                                                : profile->host_activities;
    return (Stage){activities->n_calls ? activities : NULL, profile->n_steps};
}

static double calls_per_step(Stage stage, const char *name)
{
    double calls = 0;
    for (size_t i = 0; i < stage.activities->n_names; i++)
        calls += g_str_equal(stage.activities->names[i], name) ? stage.activities->calls[i] : 0;
    return calls / stage.steps;
}

bool stage_has_more_work(const Graph *graph, const Lane *lane, const Lane *model, double extra_ns)
{
    Stage own = stage_of(graph, lane), peer = stage_of(graph, model);
    if (!own.activities || !peer.activities)
        return false;
    double explained_ns = 0;
    for (size_t i = 0; i < peer.activities->n_names; i++) {
        const char *name = peer.activities->names[i];
        double time_ns = 0, own_calls = calls_per_step(own, name),
               peer_calls = calls_per_step(peer, name);
        for (size_t at = i; at < peer.activities->n_self_us; at += peer.activities->n_names)
            time_ns += peer.activities->self_us[at] * NS_PER_US / peer.steps;
        if (own_calls && peer_calls)
            explained_ns += time_ns * (own_calls / peer_calls - 1);
    }
    /* Far more than that is many small calls of an op that has a few large ones. */
    return explained_ns >= EXPLAINED_SHARE * extra_ns && explained_ns * EXPLAINED_SHARE <= extra_ns;
}
