#include "merge/summary/program_shelf.h"

#include "merge/hlo/identity.h"
#include "merge/hlo/memory.h"

struct ProgramShelf {
    GMutex lock;
    VEC(Program *) programs;
    Index by_id;
};

static Program *program_read(const Trace *trace, Wire proto, HloDepth depth)
{
    Program *program = g_atomic_rc_box_new0(Program);
    *program = (Program){g_bytes_ref(trace->contents), proto, depth};
    g_mutex_init(&program->lock);
    program->module = hlo_module_read(proto, depth, &program->error);
    if (program->module && wire_size(program->module->buffer_assignment))
        hlo_memory_peak(program->module, &program->peak_bytes, &program->error);
    return program;
}

static void program_clear(void *data)
{
    Program *program = data;
    g_mutex_clear(&program->lock);
    g_clear_error(&program->error);
    hlo_module_free(program->module);
    g_bytes_unref(program->contents);
}

void program_release(Program *program)
{
    g_atomic_rc_box_release_full(program, program_clear);
}

static Program *shelf_find(ProgramShelf *shelf, uint64_t id)
{
    g_mutex_lock(&shelf->lock);
    uint32_t position = index_find(&shelf->by_id, id, 0);
    Program *program = position == INDEX_NONE ? NULL : shelf->programs.at[position];
    g_mutex_unlock(&shelf->lock);
    return program;
}

static void shelf_offer(ProgramShelf *shelf, uint64_t id, Program *program)
{
    g_mutex_lock(&shelf->lock);
    size_t count = shelf->programs.count;
    if ((!count || shelf->programs.at[0]->contents == program->contents) &&
        index_add(&shelf->by_id, id, 0, count) == count)
        VEC_PUSH(&shelf->programs, g_atomic_rc_box_acquire(program));
    g_mutex_unlock(&shelf->lock);
}

Program *program_obtain(ProgramShelf *shelf, const Trace *trace, const TraceModule *recorded,
                        HloDepth depth)
{
    Program *program = shelf ? shelf_find(shelf, recorded->program_id) : NULL;
    if (program && program->depth == depth &&
        hlo_protos_equal_but_for_schedule(program->proto, recorded->proto))
        return g_atomic_rc_box_acquire(program);
    program = program_read(trace, recorded->proto, depth);
    if (shelf)
        shelf_offer(shelf, recorded->program_id, program);
    return program;
}

ProgramShelf *program_shelf_new(void)
{
    ProgramShelf *shelf = g_new0(ProgramShelf, 1);
    g_mutex_init(&shelf->lock);
    return shelf;
}

void program_shelf_free(ProgramShelf *shelf)
{
    VEC_EACH(program, &shelf->programs)
        program_release(*program);
    VEC_FREE(&shelf->programs);
    index_clear(&shelf->by_id);
    g_mutex_clear(&shelf->lock);
    g_free(shelf);
}
