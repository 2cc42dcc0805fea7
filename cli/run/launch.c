#include "cli/run/launch.h"

#include <jansson.h>

#include "common/host_list.h"
#include "net/control/control.h"

#define THIS_HOST "127.0.0.1"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Leaves the job NULL unless this launcher has started several processes. */
typedef Launch Launcher(char *const *command, Arena *arena);

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

static bool is_several(const char *count)
{
    return count && !g_str_equal(count, "1") && !g_str_equal(count, "1:1");
}

static HeadPlace place_of_rank(const char *rank)
{
    return !rank ? HEAD_BY_ADDRESS : g_str_equal(rank, "0") ? HEAD_IS_HERE : HEAD_IS_ELSEWHERE;
}

char *launch_split_address(const char *address, const char **port, Arena *arena)
{
    const char *colon = strrchr(address, ':'), *bracket = strrchr(address, ']');
    bool has_port = colon && (bracket ? colon > bracket : colon == strchr(address, ':'));
    char *host = arena_copy(arena, address, has_port ? (size_t)(colon - address) : strlen(address));
    *port = has_port ? colon + 1 : NULL;
    if (*host == '[' && bracket)
        host[bracket - address] = '\0';
    return host + (*host == '[');
}

bool launch_host_is_loopback(const char *host)
{
    return g_str_equal(host, "localhost") || g_str_equal(host, "::1") ||
           (g_str_has_prefix(host, "127.") && g_hostname_is_ip_address(host));
}

/* A job that is known by where its ranks meet. */
static Launch meeting_at(const char *address, const char *port, HeadPlace place, Arena *arena)
{
    const char *own_port, *host = launch_split_address(address, &own_port, arena);
    return (Launch){arena_join(arena, host, "-", own_port ?: port ?: "29500"), host, place};
}

static const char *first_host(const char *list, Arena *arena)
{
    g_auto(GStrv) names = list ? host_list_expand(list, MAX_HOSTS, NULL) : NULL;
    return names && *names ? arena_strdup(arena, *names) : NULL;
}

/* torchrun sets these for each rank, and Kubeflow and others for each host. */
static Launch torch_variables(G_GNUC_UNUSED char *const *command, Arena *arena)
{
    const char *address = variable("MASTER_ADDR"), *rank = variable("RANK");
    if (!address || !rank || !is_several(variable("WORLD_SIZE")))
        return (Launch){0};
    return meeting_at(address, variable("MASTER_PORT"), place_of_rank(rank), arena);
}

static Launch open_mpi(G_GNUC_UNUSED char *const *command, Arena *arena)
{
    const char *size = variable("OMPI_COMM_WORLD_SIZE");
    const char *id = variable("PMIX_NAMESPACE") ?: variable("OMPI_MCA_ess_base_jobid");
    if (!id || !is_several(size))
        return (Launch){0};
    bool is_local = !g_strcmp0(size, variable("OMPI_COMM_WORLD_LOCAL_SIZE"));
    return (Launch){arena_join(arena, "mpi-", id, ""), is_local ? THIS_HOST : NULL,
                    place_of_rank(variable("OMPI_COMM_WORLD_RANK") ?: "")};
}

static Launch slurm(G_GNUC_UNUSED char *const *command, Arena *arena)
{
    const char *job = variable("SLURM_JOB_ID"), *step = variable("SLURM_STEP_ID");
    const char *nodes = variable("SLURM_STEP_NODELIST"), *first = first_host(nodes, arena);
    if (!job || !step || !first || !is_several(variable("SLURM_STEP_NUM_TASKS")))
        return (Launch){0};
    return (Launch){arena_join(arena, job, ".", step),
                    is_several(variable("SLURM_STEP_NUM_NODES")) ? first : THIS_HOST,
                    place_of_rank(variable("SLURM_NODEID")), nodes};
}

static Launch tpu_vm(G_GNUC_UNUSED char *const *command, Arena *arena)
{
    const char *hosts = variable("TPU_WORKER_HOSTNAMES"), *worker = variable("TPU_WORKER_ID");
    const char *coordinator = variable("MEGASCALE_COORDINATOR_ADDRESS"), *port;
    const char *first = coordinator ? launch_split_address(coordinator, &port, arena)
                        : hosts && strchr(hosts, ',') ? first_host(hosts, arena)
                                                      : NULL;
    if (!first || !worker)
        return (Launch){0};
    bool is_first_slice = !coordinator || !g_strcmp0(variable("MEGASCALE_SLICE_ID"), "0");
    return (Launch){arena_join(arena, "tpu-", first, ""), first,
                    is_first_slice ? place_of_rank(worker) : HEAD_IS_ELSEWHERE};
}

/* A pod of a JobSet is named SET-REPLICATED_JOB-JOB_INDEX-POD_INDEX, and is in the domain SET. The
 * job's first pod is the one whose two indexes are 0. */
static Launch job_set(G_GNUC_UNUSED char *const *command, Arena *arena)
{
    const char *set = variable("JOBSET_NAME"), *replicated = variable("REPLICATED_JOB_NAME");
    if (!set || !replicated)
        return (Launch){0};
    const char *first = arena_printf(arena, "%s-%s-0-0", set, replicated);
    return (Launch){set, arena_join(arena, first, ".", set),
                    g_str_equal(g_get_host_name(), first) ? HEAD_IS_HERE : HEAD_IS_ELSEWHERE};
}

static Launch tf_config(G_GNUC_UNUSED char *const *command, Arena *arena)
{
    g_autoptr(json_t) config = json_loads(variable("TF_CONFIG") ?: "", 0, NULL);
    const json_t *cluster = json_object_get(config, "cluster"),
                 *task = json_object_get(config, "task");
    const char *first_type = json_object_get(cluster, "chief") ? "chief" : "worker";
    const char *first = json_string_value(json_array_get(json_object_get(cluster, first_type), 0));
    if (!first)
        return (Launch){0};
    bool is_first = !g_strcmp0(json_string_value(json_object_get(task, "type")), first_type) &&
                    !json_integer_value(json_object_get(task, "index"));
    return meeting_at(first, NULL, is_first ? HEAD_IS_HERE : HEAD_IS_ELSEWHERE, arena);
}

static Launch jax_variables(G_GNUC_UNUSED char *const *command, Arena *arena)
{
    const char *address = variable("JAX_COORDINATOR_ADDRESS");
    return address ? meeting_at(address, NULL, place_of_rank(variable("JAX_PROCESS_ID")), arena)
                   : (Launch){0};
}

/* torchrun takes --node-rank 1, --node_rank=1 and PET_NODE_RANK=1 alike. */
static const char *torchrun_option(char *const *command, const char *name, Arena *arena)
{
    for (char *const *word = command; *word; word++) {
        char *option = g_strdelimit(arena_strdup(arena, *word), "-", '_');
        if (!g_str_has_prefix(*word, "--") || !g_str_has_prefix(option + 2, name))
            continue;
        const char *rest = *word + 2 + strlen(name);
        if (*rest == '=' || !*rest)
            return *rest ? rest + 1 : word[1];
    }
    g_autofree char *capitals = g_ascii_strup(name, -1);
    return variable(arena_join(arena, "PET_", capitals, ""));
}

static Launch torchrun(char *const *command, Arena *arena)
{
    const char *endpoint = torchrun_option(command, "rdzv_endpoint", arena);
    const char *master = torchrun_option(command, "master_addr", arena);
    if (!is_several(torchrun_option(command, "nnodes", arena)))
        return (Launch){0};
    if (endpoint)
        return meeting_at(endpoint, "29400", HEAD_BY_ADDRESS, arena);
    return meeting_at(master ?: THIS_HOST, torchrun_option(command, "master_port", arena),
                      place_of_rank(torchrun_option(command, "node_rank", arena) ?: "0"), arena);
}

/* Fit to be a job's name, whatever the launcher gave. */
static const char *safe_name(const char *name, Arena *arena)
{
    char *safe = arena_copy(arena, name, MIN(strlen(name), MAX_NAME_BYTES));
    g_strcanon(safe, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '_');
    *safe = g_ascii_isalnum(*safe) ? *safe : '_';
    return safe;
}

Launch launch_detect(char *const *command, Arena *arena)
{
    /* mpirun starts its own daemons with srun, so it comes before Slurm. */
    static Launcher *const launchers[] = {open_mpi, torch_variables, slurm,     tpu_vm,
                                          job_set,  torchrun,        tf_config, jax_variables};
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++) {
        Launch launch = launchers[i](command, arena);
        if (launch.job) {
            launch.job = safe_name(launch.job, arena);
            return launch;
        }
    }
    return (Launch){0};
}
