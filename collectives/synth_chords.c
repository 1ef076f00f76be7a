#include "collectives/synth_chords.h"

#include <string.h>

/* Fewer copies are rounding. */
static const double dust = 1e-13;

typedef struct {
    double cheapest; /* of the ways to it that leave the tree only for their last arc */
    int climb;       /* the last that passed it */
    int entrants;    /* the new chords into it that have yet to take their part */
    bool waits;      /* in the queue */
} vertex_state;

typedef struct {
    const tp_task *task;
    const tp_arc *arcs;
    int count; /* of vertices */
    double toll, worthwhile;
    tp_step dummy;
    vertex_state *vertices;
    double *distances; /* by vertex: along the tree; below 0 until it is known */
    int *queue;        /* of vertices, with room for each twice */
    int *chords;
    const tp_bush **takers; /* by arc: the last bush that took it as a new chord */
    tp_rung *rungs;         /* of the cycle in hand */

    tp_bush *bush; /* in hand */
    int queued, chord_count, climbs;
    double savings, squared_savings, work;
} renewal;

static int parent_of(const renewal *self, int vertex)
{
    return self->arcs[self->bush->arrivals[vertex]].from;
}

/* Where the tree's ways to the two ends of the arc part. */
static int fork_of(renewal *self, int arc)
{
    int fork = self->arcs[arc].to;

    self->vertices[self->bush->root].climb = ++self->climbs;
    for (int at = self->arcs[arc].from; at != self->bush->root; at = parent_of(self, at))
        self->vertices[at].climb = self->climbs;
    while (self->vertices[fork].climb != self->climbs)
        fork = parent_of(self, fork);
    return fork;
}

/* One that carries more than the tree's arc takes its place, unless it leads back up. */
static void keep_chords(renewal *self)
{
    const tp_bush *bush = self->bush;

    self->chord_count = 0;
    for (guint i = 0; i < bush->cycles->len; i++) {
        int chord = tp_cycle_rungs(bush, &g_array_index(bush->cycles, tp_cycle, i))->chord_side.arc;
        int to = self->arcs[chord].to;
        int rival = bush->arrivals[to];

        if (bush->copies[chord] > bush->copies[rival] && fork_of(self, chord) != to) {
            bush->arrivals[to] = chord;
            chord = rival;
        }
        if (bush->copies[chord] > dust)
            self->chords[self->chord_count++] = chord;
    }
}

static void enqueue(renewal *self, int vertex, double distance)
{
    self->vertices[vertex].cheapest = self->distances[vertex] = distance;
    if (!self->vertices[vertex].waits && self->queued < 2 * self->count)
        self->queue[self->queued++] = vertex;
    self->vertices[vertex].waits = true;
}

/* After its parent, which it seldom has to wait for. */
static inline void measure(renewal *self, int vertex)
{
    if (self->bush->arrivals[vertex] < 0) {
        enqueue(self, vertex, 0);
        return;
    }

    const tp_arc *arc = &self->arcs[self->bush->arrivals[vertex]];
    if (G_UNLIKELY(self->distances[arc->from] < 0))
        measure(self, arc->from);
    enqueue(self, vertex,
            self->distances[arc->from] + tp_spring_cost(&self->bush->springs[arc->link]) + self->toll);
}

static void measure_tree(renewal *self)
{
    self->queued = 0;
    for (int vertex = 0; vertex < self->count; vertex++) {
        self->vertices[vertex] = (vertex_state){0};
        self->distances[vertex] = -1;
    }
    for (const int *vertex = self->bush->order; vertex < self->bush->order + self->count; vertex++)
        if (self->distances[*vertex] < 0)
            measure(self, *vertex);
    memcpy(self->bush->order, self->queue, self->count * sizeof(int));
}

/* It is a cheaper way to its end than the tree's. A vertex that gets no data simply takes it. */
static void try_arc(renewal *self, int arc, double distance)
{
    const tp_bush *bush = self->bush;
    int to = self->arcs[arc].to;
    double saving = self->distances[to] - distance;

    self->vertices[to].cheapest = MIN(self->vertices[to].cheapest, distance);
    self->work += 15;
    if (bush->copies[arc] > dust || self->takers[arc] == bush)
        return;
    if (bush->copies[bush->arrivals[to]] <= dust) {
        bush->arrivals[to] = arc;
        enqueue(self, to, distance);
        return;
    }
    self->savings += saving;
    self->squared_savings += saving * saving;
    if (saving > self->worthwhile && bush->arrivals[to] != arc) {
        self->chords[self->chord_count++] = arc;
        self->takers[arc] = bush;
        self->vertices[to].entrants++;
    }
}

static void try_arcs_from(renewal *self, int vertex)
{
    const tp_spring *springs = self->bush->springs;
    const tp_arc *arcs = self->arcs;
    const double *distances = self->distances;
    const int *first_arc = &self->task->wiring->first_arc[vertex];
    double start = (distances[vertex] + self->toll) * (1 + 1e-10);

    self->vertices[vertex].waits = false;
    self->work += 20 + first_arc[1] - first_arc[0];
    for (int arc = first_arc[0], end = first_arc[1]; arc < end; arc++) {
        double distance = start + tp_spring_cost(&springs[arcs[arc].link]);
        if (G_UNLIKELY(distance < distances[arcs[arc].to]))
            try_arc(self, arc, distance);
    }
}

/* The tree's step into the vertex, which becomes its parent. */
static tp_step climb(const renewal *self, int *vertex, int fork)
{
    if (*vertex == fork)
        return self->dummy;

    int arc = self->bush->arrivals[*vertex];
    *vertex = self->arcs[arc].from;
    return (tp_step){arc, self->arcs[arc].link};
}

static tp_cycle trace_cycle(renewal *self, int chord)
{
    const tp_spring *springs = self->bush->springs;
    tp_arc ends = self->arcs[chord];
    int fork = fork_of(self, chord);
    int count = 1;
    int shorter = 0;
    double stiffness = 0;

    self->rungs[0] = (tp_rung){{chord, ends.link}, climb(self, &ends.to, fork)};
    while (ends.from != fork || ends.to != fork)
        self->rungs[count++] = (tp_rung){climb(self, &ends.from, fork), climb(self, &ends.to, fork)};
    for (const tp_rung *rung = self->rungs; rung < self->rungs + count; rung++) {
        stiffness += springs[rung->chord_side.link].stiffness + springs[rung->tree_side.link].stiffness;
        shorter += (rung->chord_side.arc == self->dummy.arc) - (rung->tree_side.arc == self->dummy.arc);
    }
    self->work += 40 + 10 * count;
    return (tp_cycle){(int)self->bush->rungs->len, count, shorter * self->toll, 1 / stiffness};
}

/* The new chords into a vertex relieve one way, so each takes only a part of its step. */
static void add_cycle(renewal *self, int chord)
{
    const tp_bush *bush = self->bush;
    tp_cycle cycle = trace_cycle(self, chord);

    g_array_append_vals(bush->rungs, self->rungs, cycle.count);
    if (self->takers[chord] == bush)
        tp_even_out(bush, &cycle, self->worthwhile,
                    1 / (1 + 0.4 * --self->vertices[self->arcs[chord].to].entrants));
    else
        tp_even_out(bush, &cycle, -HUGE_VAL, 1);

    if (bush->copies[chord] > dust)
        g_array_append_val(bush->cycles, cycle);
    else
        g_array_set_size(bush->rungs, cycle.first);
}

/* Returns about what its data would cost on the cheapest ways. */
static double renew(renewal *self, tp_bush *bush)
{
    double cost = 0;

    self->bush = bush;
    keep_chords(self);
    measure_tree(self);
    for (int i = 0; i < self->queued; i++)
        if (self->queue[i] == bush->root || bush->arrivals[self->queue[i]] >= 0)
            try_arcs_from(self, self->queue[i]);

    g_array_set_size(bush->cycles, 0);
    g_array_set_size(bush->rungs, 0);
    for (int i = 0; i < self->chord_count; i++)
        add_cycle(self, self->chords[i]);
    for (int vertex = 0; vertex < self->count; vertex++)
        cost += tp_task_demand(self->task, bush->root, vertex) * self->vertices[vertex].cheapest;
    return cost;
}

tp_renewed tp_renew_chords(const tp_task *task, const GPtrArray *bushes, int nth, double toll,
                           double worthwhile)
{
    const tp_wiring_graph *wiring = task->wiring;
    int count = (int)wiring->vertices->len;
    g_autofree vertex_state *vertices = g_new0(vertex_state, count);
    g_autofree double *distances = g_new(double, count);
    g_autofree int *queue = g_new(int, 2 * count);
    g_autofree int *chords = g_new(int, wiring->arcs->len);
    g_autofree const tp_bush **takers = g_new0(const tp_bush *, wiring->arcs->len);
    g_autofree tp_rung *rungs = g_new(tp_rung, count);
    renewal self = {task,       tp_wiring_arc(wiring, 0),
                    count,      toll,
                    worthwhile, {(int)wiring->arcs->len, tp_wiring_link_count(wiring)},
                    vertices,   distances,
                    queue,      chords,
                    takers,     .rungs = rungs};
    double cost = 0;

    for (guint turn = 0; turn < bushes->len; turn++)
        cost += renew(&self, bushes->pdata[(nth + turn * tp_stride(nth, bushes->len)) % bushes->len]);
    return (tp_renewed){cost, self.savings > 0 ? self.squared_savings / self.savings : 0, self.work};
}
