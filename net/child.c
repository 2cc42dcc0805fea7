#include "net/child.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/error.h"
#include "net/clock.h"

enum { NICENESS = 19, MAX_OUTPUT_BYTES = 4 << 20, MAX_COMPLAINT_BYTES = 1000 };

struct Child {
    pid_t pid;
    int output, complaints; /* memory files: unlike pipes they need no reader, and no free disk */
    LoopEvent *exited, *deadline;
    int64_t memory_bytes, timeout_ns;
    bool timed_out;
    GError *spawn_error;
    ChildDone *done;
    void *context;
};

/* Runs between fork and exec, so it makes only system calls. */
static void confine(void *context)
{
    const Child *child = context;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    G_GNUC_UNUSED ssize_t written = write(score, "1000", strlen("1000"));
    if (!child->memory_bytes)
        return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#ifndef __SANITIZE_ADDRESS__ /* ASan reserves terabytes, so it cannot run under a cap */
    /* Unlike RLIMIT_AS, this leaves out mapped traces, whose pages the kernel can drop. */
    setrlimit(RLIMIT_DATA, &(struct rlimit){child->memory_bytes, child->memory_bytes});
#endif
}

static char *read_tail(int fd, off_t limit)
{
    off_t end = MAX(lseek(fd, 0, SEEK_END), 0), size = MIN(end, limit);
    char *text = g_malloc(size + 1);
    ssize_t got = pread(fd, text, size, end - size);
    text[MAX(got, 0)] = '\0';
    return text;
}

static char *last_complaint(const Child *child)
{
    g_autofree char *text = g_strstrip(read_tail(child->complaints, MAX_COMPLAINT_BYTES));
    g_autoptr(GString) line = g_string_new(g_strdelimit(text, "\n", ' '));
    g_string_replace(line, "podprof: error: ", "", 0);
    g_string_replace(line, "podprof: ", "", 0);
    return g_strdup(line->str);
}

static char *describe_end(const Child *child, int status)
{
    g_autofree char *complaint = last_complaint(child);
    if (child->spawn_error)
        return g_strdup(child->spawn_error->message);
    if (child->timed_out)
        return g_strdup_printf("it was stopped after %d s", (int)(child->timeout_ns / SECOND));
    if (WIFEXITED(status) && *complaint)
        return g_steal_pointer(&complaint);
    g_autoptr(GString) text = g_string_new(NULL);
    if (WIFEXITED(status))
        g_string_printf(text, "it exited with code %d", WEXITSTATUS(status));
    else
        g_string_printf(text, "it was ended by a signal (%s)", g_strsignal(WTERMSIG(status)));
    if (WIFSIGNALED(status) && child->memory_bytes) {
        g_autofree char *cap = g_format_size_full(child->memory_bytes, G_FORMAT_SIZE_IEC_UNITS);
        g_string_append_printf(text, ", perhaps at its memory cap of %s (--child-memory)", cap);
    }
    return g_strconcat(text->str, *complaint ? ": " : "", complaint, NULL);
}

static void child_free(Child *child)
{
    event_free(child->exited);
    event_free(child->deadline);
    close(child->output);
    close(child->complaints);
    g_clear_error(&child->spawn_error);
    g_free(child);
}

static void finish(Child *child, int status)
{
    g_autofree char *output = read_tail(child->output, MAX_OUTPUT_BYTES);
    g_autofree char *problem = describe_end(child, status);
    bool exited = !child->spawn_error && WIFEXITED(status);
    child->done(&(ChildResult){exited ? WEXITSTATUS(status) : -1, output, problem}, child->context);
    child_free(child);
}

static void on_any_exit(EVENT_ARGUMENTS, void *context)
{
    Child *child = context;
    int status;
    if (!child->spawn_error && waitpid(child->pid, &status, WNOHANG) == child->pid)
        finish(child, status);
}

static void on_deadline(EVENT_ARGUMENTS, void *context)
{
    Child *child = context;
    if (child->spawn_error) {
        finish(child, 0);
        return;
    }
    child->timed_out = true;
    kill(-child->pid, SIGKILL);
}

Child *child_start(Loop *loop, const ChildRequest *request, ChildDone *done, void *context)
{
    Child *child = g_new(Child, 1);
    *child = (Child){
        .output = request->output_path
                      ? open(request->output_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)
                      : memfd_create("stdout", MFD_CLOEXEC),
        .complaints = memfd_create("stderr", MFD_CLOEXEC),
        .exited = loop_on_signal(loop, SIGCHLD, on_any_exit, child),
        .deadline = evtimer_new(loop, on_deadline, child),
        .memory_bytes = request->memory_bytes,
        .timeout_ns = request->timeout_ns,
        .done = done,
        .context = context,
    };
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, request->program);
    g_strv_builder_addv(builder, (const char **)request->argv);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO;
    bool spawned = child->output < 0
                       ? fail_errno(&child->spawn_error, "cannot keep the output of %s", argv[1])
                       : g_spawn_async_with_fds(NULL, argv, request->environment, flags, confine,
                                                child, &child->pid, -1, child->output,
                                                child->complaints, &child->spawn_error);
    /* Set after the spawn, which blocks until the exec: at low priority that could take long. */
    if (spawned && !request->keeps_priority)
        setpriority(PRIO_PGRP, child->pid, NICENESS);
    loop_set_timer(child->deadline, spawned ? request->timeout_ns : 0);
    return child;
}

void child_cancel(Child *child)
{
    if (!child)
        return;
    if (!child->spawn_error) {
        kill(-child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    child_free(child);
}
