#include "collectives/ring_peeling.h"

#include "topo/fabric.h"
#include "topo/nvlinks.h"
#include "topo/solver.h"

#include <math.h>
#include <string.h>

#ifdef __x86_64__
#define WITH_BIT_COUNTS __attribute__((target_clones("popcnt", "default")))
#else
#define WITH_BIT_COUNTS
#endif

/* For each point. Many short walks find a ring sooner than one long search does. */
enum { STEPS_A_WALK = 4 };

/* The peeling gives up once rings have been laid afresh so often in a row without a change. */
enum { MOST_UNMOVED = 32 };

enum { MOST_EQUAL_RINGS = 256 };

typedef struct {
    int size;
    int *room; /* size by size, symmetric: how many rings may take each hop */
} ring_room;

typedef struct {
    int size;
    int *room;                            /* what the rings so far leave */
    guint64 neighbours[TP_MAX_NODE_GPUS]; /* by hops that have room */
    int path[TP_MAX_NODE_GPUS];
    int steps_left;
    guint64 draws; /* so far */
} peeler;

/* From 0 up to 1. Seeding a GRand would take longer than most peelings do. */
static double draw(peeler *self)
{
    return (double)(tp_mix(self->draws++) >> 11) * 0x1p-53;
}

static void set_room(peeler *self, int a, int b, int room)
{
    self->room[a * self->size + b] = room;
    self->neighbours[a] = (self->neighbours[a] & ~tp_gpu_bit(b)) | (room > 0 ? tp_gpu_bit(b) : 0);
}

static void add_room(peeler *self, const int *ring, int amount)
{
    for (int i = 0; i < self->size; i++) {
        int a = ring[i];
        int b = ring[(i + 1) % self->size];

        set_room(self, a, b, self->room[a * self->size + b] + amount);
        set_room(self, b, a, self->room[a * self->size + b]);
    }
}

/* A point with one way on must be next, and two such are a dead end: -1. Otherwise it is one with few ways on
 * (Warnsdorff's rule) and much room, give or take two. */
G_ALWAYS_INLINE static inline int next_point(peeler *self, int from, guint64 choices, guint64 open)
{
    double lowest = HUGE_VAL;
    int forced = -1;
    int best = -1;

    for (; choices; choices &= choices - 1) {
        int point = tp_lowest_gpu(choices);
        int ways = tp_count_gpus(self->neighbours[point] & open);
        double score = ways - self->room[from * self->size + point] + 2 * draw(self);

        if (ways < 2 && forced >= 0)
            return -1;
        forced = ways < 2 ? point : forced;
        best = score < lowest ? point : best;
        lowest = MIN(lowest, score);
    }
    return forced >= 0 ? forced : best;
}

WITH_BIT_COUNTS static bool extend(peeler *self, int length, guint64 unvisited)
{
    int from = self->path[length - 1];
    guint64 home = self->neighbours[self->path[0]];
    guint64 open = unvisited | tp_gpu_bit(self->path[0]);

    if (!unvisited)
        return home & tp_gpu_bit(from);
    for (guint64 choices = self->neighbours[from] & unvisited; home & unvisited && self->steps_left-- > 0;) {
        int to = next_point(self, from, choices, open);
        if (to < 0)
            break;

        self->path[length] = to;
        if (extend(self, length + 1, unvisited & ~tp_gpu_bit(to)))
            return true;
        if (tp_count_gpus(self->neighbours[to] & open) < 2)
            break;
        choices &= ~tp_gpu_bit(to);
    }
    return false;
}

/* Whether the points are connected, with two neighbours each. */
static bool may_hold_ring(const peeler *self)
{
    for (int point = 0; point < self->size; point++)
        if (!(self->neighbours[point] & (self->neighbours[point] - 1)))
            return false;
    return tp_first_component(self->neighbours, tp_first_gpus(self->size)) == tp_first_gpus(self->size);
}

/* Leaves `ring` as it is if it finds none; with steps left, there is none. */
static bool walk(peeler *self, int *ring)
{
    int zero = 0;

    self->steps_left = STEPS_A_WALK * self->size;
    if (!may_hold_ring(self))
        return false;
    self->path[0] = (int)(draw(self) * self->size);
    if (!extend(self, 1, tp_first_gpus(self->size) & ~tp_gpu_bit(self->path[0])))
        return false;

    while (self->path[zero] != 0)
        zero++;
    for (int i = 0; i < self->size; i++)
        ring[i] = self->path[(zero + i) % self->size];
    return true;
}

/* The same for both ways round. */
static guint64 digest_of(const int *ring, int size)
{
    guint64 digest = 0;

    for (int i = 0, previous = ring[size - 1]; i < size; previous = ring[i++])
        digest += tp_mix(tp_gpu_bit(previous) | tp_gpu_bit(ring[i]));
    return digest;
}

/* Returns whether it takes other hops than before. */
static bool lay_afresh(peeler *self, int *ring)
{
    guint64 before = digest_of(ring, self->size);

    add_room(self, ring, 1);
    walk(self, ring);
    add_room(self, ring, -1);
    return digest_of(ring, self->size) != before;
}

/* Where what is left holds no ring, one of the rings is laid afresh, which leaves something else. */
static GArray *peel(const ring_room *mesh, int wanted, int patience)
{
    g_autofree int *room = g_new(int, mesh->size * mesh->size);
    peeler self = {mesh->size, .room = room};
    GArray *rings = g_array_new(false, false, mesh->size * sizeof(int));
    int ring[TP_MAX_NODE_GPUS];

    for (int a = 0; a < mesh->size; a++)
        for (int b = 0; b < mesh->size; b++)
            set_room(&self, a, b, mesh->room[a * mesh->size + b]);

    for (int failures = 0, unmoved = 0;
         (int)rings->len < wanted && failures < patience * mesh->size && unmoved < MOST_UNMOVED;) {
        if (walk(&self, ring)) {
            add_room(&self, ring, -1);
            g_array_append_vals(rings, ring, 1);
            continue;
        }
        if (rings->len == 0 && self.steps_left > 0)
            break;

        bool moved = rings->len == 0 ||
                     lay_afresh(&self, (int *)rings->data + (size_t)(draw(&self) * rings->len) * mesh->size);
        unmoved = moved ? 0 : unmoved + 1;
        failures++;
    }
    return rings;
}

/* Gives `room` just what `wanted` rings need at each point, if there is a way to: a fractional matching. */
static bool trim(const ring_room *mesh, int wanted, int *room)
{
    int size = mesh->size;
    glp_prob *program = tp_problem_new();
    glp_smcp parameters;

    glp_add_rows(program, size);
    for (int a = 0; a < size; a++) {
        glp_set_row_bnds(program, a + 1, GLP_FX, 2 * wanted, 2 * wanted);
        for (int b = 0; b < a; b++) {
            if (!mesh->room[a * size + b])
                continue;
            int column = glp_add_cols(program, 1);
            glp_set_col_bnds(program, column, GLP_DB, 0, mesh->room[a * size + b]);
            glp_set_mat_col(program, column, 2, (int[]){0, a + 1, b + 1}, (double[]){0, 1, 1});
        }
    }
    glp_init_smcp(&parameters);
    parameters.msg_lev = GLP_MSG_OFF;
    bool feasible = glp_simplex(program, &parameters) == 0 && glp_get_status(program) == GLP_OPT;

    for (int a = 0, column = 0; a < size && feasible; a++)
        for (int b = 0; b < a; b++)
            if (mesh->room[a * size + b])
                room[a * size + b] = room[b * size + a] =
                    (int)ceil(glp_get_col_prim(program, ++column) - 1e-6);
    glp_delete_prob(program);
    return feasible;
}

/* With a little room to spare, the last ring fits only if the others left just the right hops unused. Chance
 * seldom does that, so the second attempt is made without the spare room. */
static GArray *peel_with_retry(const ring_room *mesh, int wanted, int patience)
{
    g_autoptr(GArray) rings = peel(mesh, wanted, patience);
    if (rings->len == 0 || (int)rings->len != wanted - 1)
        return g_steal_pointer(&rings);

    size_t bytes = sizeof(int) * mesh->size * mesh->size;
    g_autofree int *room = g_malloc0(bytes);
    bool trimmed = trim(mesh, wanted, room) && memcmp(room, mesh->room, bytes) != 0;
    g_autoptr(GArray) again = trimmed ? peel(&(ring_room){mesh->size, room}, wanted, patience) : NULL;
    return again && again->len > rings->len ? g_steal_pointer(&again) : g_steal_pointer(&rings);
}

GArray *tp_peel_rings(const tp_ring_hops *hops, double rate, int wanted, int patience)
{
    int size = hops->size;
    g_autofree int *room = g_new0(int, size *size);

    for (int a = 0; a < size; a++)
        for (int b = 0; b < a; b++)
            room[a * size + b] = room[b * size + a] =
                (int)MIN(wanted, tp_hop_capacity(hops, a, b) * wanted / rate + 1e-6);
    return peel_with_retry(&(ring_room){size, room}, wanted, patience);
}

static bool divides_evenly(const tp_ring_hops *hops, double rate, int count)
{
    for (int a = 0; a < hops->size; a++) {
        for (int b = 0; b < a; b++) {
            double pairs = tp_hop_capacity(hops, a, b) * count / rate / 2;
            if (fabs(pairs - rint(pairs)) >= 5e-7)
                return false;
        }
    }
    return true;
}

int tp_count_equal_rings(const tp_ring_hops *hops, double rate)
{
    int count = 1;

    while (count < MOST_EQUAL_RINGS && !divides_evenly(hops, rate, count))
        count++;
    return count;
}
