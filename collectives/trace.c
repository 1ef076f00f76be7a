#include "collectives/trace.h"

#include "collectives/expand.h"

static const double most_transfers = 100000;

typedef struct {
    const tp_job *job;
    const tp_schedule *schedule;
    GArray *spans;
    GHashTable *latest; /* by a transfer's step and ends: the place of its latest span, plus 1 */
    double bytes;       /* of the slice */
    const tp_span *phases[TP_MOST_STREAMS];
} tracer;

/* What one rank sends another in one step is one span, however many lanes it takes. */
static void add_span(const tracer *self, const tp_transfer *transfer, const tp_span *span)
{
    gsize step = (gsize)transfer->step * TP_MOST_STREAMS + transfer->stream;
    gsize ends = self->job->ranks + 1;
    gpointer key = GSIZE_TO_POINTER((step * ends + span->from + 1) * ends + span->to + 1);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(self->latest, key));
    tp_span *latest = place ? &g_array_index(self->spans, tp_span, place - 1) : NULL;

    if (latest && latest->start == span->start && latest->end == span->end) {
        latest->bytes += span->bytes;
    } else {
        g_array_append_vals(self->spans, span, 1);
        g_hash_table_insert(self->latest, key, GUINT_TO_POINTER(self->spans->len));
    }
}

/* The streams of a phase are pipelined; they are drawn one after another, in the order that one chunk sees.
 */
static void add_transfer(const tp_transfer *transfer, void *data)
{
    const tracer *self = data;
    int count = 0;
    const tp_stream *stream = &self->schedule->streams[transfer->stream];
    const tp_stream *first = tp_schedule_phase(self->schedule, stream->phase, &count);
    const tp_span *phase = self->phases[stream->phase];
    double step = (phase->end - phase->start) / count / transfer->steps;
    double start = phase->start + step * (double)((stream - first) * transfer->steps + transfer->step);
    int ranks = self->job->ranks;

    tp_span span = {TP_SPAN_TRANSFER,
                    transfer->from < ranks ? transfer->from : -1,
                    transfer->to < ranks ? transfer->to : -1,
                    start,
                    start + step,
                    self->bytes * (transfer->high - transfer->low)};
    add_span(self, transfer, &span);
}

void tp_trace_transfers(GArray *spans, const tp_job *job, const tp_plan *plan, const GArray *streams)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    tracer self = {job, &tp_cost_of(job, plan->algorithm, plan->collective)->schedule, spans,
                   .latest = latest};
    g_autoptr(GArray) slices = tp_job_slices(job);
    if (2.0 * job->ranks * job->ranks * (slices->len - 1) > most_transfers)
        return;

    for (guint slice = 0; slice + 1 < slices->len; slice++) {
        double from = g_array_index(slices, double, slice);
        double to = g_array_index(slices, double, slice + 1);
        for (guint i = 0; i < streams->len; i++) {
            const tp_span *stream = &g_array_index(streams, tp_span, i);
            if (g_array_index(job->rails, double, stream->to) < (from + to) / 2)
                self.phases[stream->from] = stream;
        }
        self.bytes = plan->bytes * (to - from);
        tp_expand(job, self.schedule, (from + to) / 2, add_transfer, &self);
    }
}
