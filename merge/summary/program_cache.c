#include "merge/summary/program_cache.h"

#include "merge/hlo/identity.h"
#include "merge/hlo/memory.h"

struct ProgramCache {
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
    if (program->module)
        program->outline_hash = hlo_outline_hash(program->module);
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

static Program *cache_find(ProgramCache *cache, uint64_t id)
{
    g_mutex_lock(&cache->lock);
    uint32_t position = index_find(&cache->by_id, id, 0);
    Program *program = position == INDEX_NONE ? NULL : cache->programs.at[position];
    g_mutex_unlock(&cache->lock);
    return program;
}

static void cache_offer(ProgramCache *cache, uint64_t id, Program *program)
{
    g_mutex_lock(&cache->lock);
    size_t count = cache->programs.count;
    if ((!count || cache->programs.at[0]->contents == program->contents) &&
        index_add(&cache->by_id, id, 0, count) == count)
        VEC_PUSH(&cache->programs, g_atomic_rc_box_acquire(program));
    g_mutex_unlock(&cache->lock);
}

Program *program_obtain(ProgramCache *cache, const Trace *trace, const TraceModule *recorded,
                        HloDepth depth)
{
    Program *program = cache ? cache_find(cache, recorded->program_id) : NULL;
    if (program && program->depth == depth &&
        hlo_protos_equal_but_for_schedule(program->proto, recorded->proto))
        return g_atomic_rc_box_acquire(program);
    program = program_read(trace, recorded->proto, depth);
    if (cache)
        cache_offer(cache, recorded->program_id, program);
    return program;
}

ProgramCache *program_cache_new(void)
{
    ProgramCache *cache = g_new0(ProgramCache, 1);
    g_mutex_init(&cache->lock);
    return cache;
}

void program_cache_free(ProgramCache *cache)
{
    VEC_EACH(program, &cache->programs)
        program_release(*program);
    VEC_FREE(&cache->programs);
    index_clear(&cache->by_id);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}
