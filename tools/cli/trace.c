#include "tools/cli/trace.h"

#include "tools/cli/command.h"

#include <string.h>

/* Begins a line of the list. */
static GString *next_event(GString *trace)
{
    return g_string_append(trace, trace->str[trace->len - 1] == '[' ? "\n" : ",\n");
}

/* Takes the value. */
static char *compact(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

    json_decref(value);
    return text;
}

/* Perfetto gives each process a group of tracks, and in it each name its own. */
static int process_for(GString *trace, GHashTable *processes, const char *name)
{
    int process = GPOINTER_TO_INT(g_hash_table_lookup(processes, name));

    if (!process) {
        process = (int)g_hash_table_size(processes) + 1;
        g_hash_table_insert(processes, g_strdup(name), GINT_TO_POINTER(process));
        g_autofree char *event =
            compact(json_pack("{s:s, s:s, s:i, s:{s:o}}", "ph", "M", "name", "process_name", "pid", process,
                              "args", "name", text_json(name)));
        g_string_append(next_event(trace), event);
    }
    return process;
}

static char *rank_name(const char *preposition, int rank)
{
    return rank < 0 ? g_strdup_printf("%s a switch", preposition)
                    : g_strdup_printf("%s rank %d", preposition, rank);
}

static char *gpu_name(const char *preposition, const tp_job *job, tp_gpu_address address)
{
    g_autofree char *name = tp_job_gpu_name(job, address);

    return g_strdup_printf("%s %s", preposition, name);
}

static void name_span(const tp_job *job, const tp_scenario *scenario, const tp_span *span, char **group,
                      char **name)
{
    switch (span->kind) {
    case TP_SPAN_STREAM:
        *group = g_strdup(tp_collective_title(scenario->collective));
        *name = g_strdup_printf("rail %d", span->to);
        break;
    case TP_SPAN_TRANSFER:
        *group = rank_name("Transfers from", span->from);
        *name = rank_name("to", span->to);
        break;
    case TP_SPAN_FLOW:
        *group = gpu_name("Flows from", job, scenario->flows[span->from].source);
        *name = gpu_name("to", job, scenario->flows[span->from].destination);
        break;
    }
}

/* A trace has up to 200,000 events, but few tracks, ids and figures. Those are each turned into JSON once. */
typedef struct {
    const tp_job *job;
    const tp_scenario *scenario;
    GString *text;
    GHashTable *processes; /* numbers by name */
    GHashTable *tracks;    /* track, by a span's kind and ends */
    GArray *spans_so_far;  /* guint by process, within which an id must be unique */
    GPtrArray *ids;
    GHashTable *figures; /* texts by number */
} trace_writer;

typedef struct {
    int process;
    char *members; /* that its events share */
} track;

/* g_double_hash drops the fraction in GLib 2.74. */
static guint hash_figure(gconstpointer number)
{
    guint32 halves[2];

    memcpy(halves, number, sizeof halves);
    return halves[0] ^ halves[1];
}

static const char *figure_text(const trace_writer *trace, double number)
{
    char *text = g_hash_table_lookup(trace->figures, &number);

    if (!text) {
        text = compact(json_real(number));
        g_hash_table_insert(trace->figures, g_memdup2(&number, sizeof number), text);
    }
    return text;
}

static guint hash_track(gconstpointer key)
{
    const tp_span *span = key;

    return (guint)span->from * 1021 + (guint)span->to;
}

static gboolean same_track(gconstpointer a, gconstpointer b)
{
    const tp_span *first = a;
    const tp_span *second = b;

    return first->kind == second->kind && first->from == second->from && first->to == second->to;
}

static const track *track_of(trace_writer *trace, const tp_span *span)
{
    track *found = g_hash_table_lookup(trace->tracks, span);
    if (found)
        return found;

    g_autofree char *group = NULL;
    g_autofree char *name = NULL;
    name_span(trace->job, trace->scenario, span, &group, &name);

    g_autofree char *quoted = compact(text_json(name));
    found = g_new(track, 1);
    found->process = process_for(trace->text, trace->processes, group);
    found->members = g_strdup_printf("\"cat\":\"topoplan\",\"name\":%s,\"pid\":%d,\"tid\":%d,", quoted,
                                     found->process, found->process);
    g_hash_table_insert(trace->tracks, (gpointer)span, found);
    return found;
}

static void free_track(gpointer data)
{
    g_free(((track *)data)->members);
    g_free(data);
}

/* The member with the process's next id, and the name of the one after it. */
static const char *next_id(trace_writer *trace, int process)
{
    if (trace->spans_so_far->len <= (guint)process)
        g_array_set_size(trace->spans_so_far, process + 1);

    guint number = g_array_index(trace->spans_so_far, guint, process)++;
    if (number == trace->ids->len)
        g_ptr_array_add(trace->ids, g_strdup_printf("\"id2\":{\"local\":\"0x%x\"},\"ts\":", number + 1));
    return trace->ids->pdata[number];
}

/* Asynchronous events, unlike complete ones, may overlap. */
static void add_span(trace_writer *trace, const tp_span *span)
{
    const track *own = track_of(trace, span);
    const char *id = next_id(trace, own->process);
    const char *pieces[] = {"{\"ph\":\"b\",",
                            own->members,
                            id,
                            figure_text(trace, 1e6 * span->start),
                            ",\"args\":{\"bytes\":",
                            figure_text(trace, span->bytes),
                            "}},\n{\"ph\":\"e\",",
                            own->members,
                            id,
                            figure_text(trace, 1e6 * span->end),
                            "}"};

    next_event(trace->text);
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++)
        g_string_append(trace->text, pieces[i]);
}

bool write_trace(const char *path, const tp_job *job, const tp_scenario *scenario,
                 const tp_simulation *simulation, tp_error *error)
{
    g_autoptr(GString) text = g_string_new("{\"traceEvents\":[");
    g_autoptr(GHashTable) processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) tracks = g_hash_table_new_full(hash_track, same_track, NULL, free_track);
    g_autoptr(GArray) spans_so_far = g_array_new(false, true, sizeof(guint));
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) figures = g_hash_table_new_full(hash_figure, g_double_equal, g_free, g_free);
    trace_writer trace = {job, scenario, text, processes, tracks, spans_so_far, ids, figures};

    for (int i = 0; i < simulation->span_count; i++)
        add_span(&trace, &simulation->spans[i]);
    return write_file(path, g_string_append(text, "\n]}\n")->str, error);
}
