#include "record/recording.h"

#include "engine/tracefs_engine.h"

bool recording_open(struct recording *recording, GError **error)
{
    recording->tracefs = tracefs_open(error);
    if (!recording->tracefs)
        return false;
    struct tracefs_engine_options options = {.tracefs = recording->tracefs, .is_recording = true};
    recording->engine = tracefs_engine_new(&options);
    recording->existing = existing_events_new(recording->tracefs);
    return true;
}

void recording_close(struct recording *recording)
{
    g_clear_pointer(&recording->engine, engine_free);
    g_clear_pointer(&recording->existing, existing_events_free);
    g_clear_pointer(&recording->tracefs, tracefs_close);
}
