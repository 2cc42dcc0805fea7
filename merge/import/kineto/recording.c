#include "merge/import/kineto/recording.h"

Recording *recording_new(void)
{
    Recording *recording = g_new0(Recording, 1);
    recording->arena = arena_new();
    recording_intern(recording, "", 0);
    return recording;
}

void recording_free(Recording *recording)
{
    VEC_EACH(track, &recording->tracks)
        VEC_FREE(&track->events);
    VEC_FREE(&recording->tracks);
    VEC_FREE(&recording->messages);
    VEC_FREE(&recording->memory_changes);
    VEC_FREE(&recording->devices);
    VEC_FREE(&recording->lost_names);
    names_clear(&recording->texts);
    arena_free(recording->arena);
    g_free(recording);
}
