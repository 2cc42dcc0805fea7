/* The control protocol. An input is read twice: as one message, and as edits to the messages of a
 * simulated capture, which takes damaged messages deep into both state machines. */
#include "collector/core/collector.h"
#include "common/host_list.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/sim.h"
#include "worker/core/worker.h"

#define CAPTURE_TIME (3 * SECOND)

enum { MAX_NAMES = 256 };

typedef struct {
    uint8_t messages_to_skip, position, value;
} Edit;

typedef struct {
    const Edit *next, *end;
    unsigned skipped;
} Editor;

static void tamper(uint8_t *message, size_t size, void *context)
{
    Editor *editor = context;
    for (; editor->next != editor->end && editor->next->messages_to_skip == editor->skipped;
         editor->next++) {
        message[editor->next->position % size] = editor->next->value;
        editor->skipped = 0;
    }
    editor->skipped++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_strfreev(host_list_expand(text ?: "", MAX_NAMES, NULL));

    SimCounts counts = {0};
    Editor editor = {(const Edit *)data, (const Edit *)data + size / sizeof(Edit)};
    g_autoptr(Sim) sim = sim_new(1, false, &counts);
    sim->tamper = tamper;
    sim->tamper_context = &editor;
    sim_run_until(sim, CAPTURE_TIME / 8);

    g_autoptr(GBytes) message = g_bytes_new_static(data, size);
    SimNode *host = &sim->hosts[0].node, *collector = &sim->collector.node;
    host->receive(host, 0, message);
    collector->receive(collector, host->peer, message);
    sim_run_until(sim, CAPTURE_TIME);
    return 0;
}
