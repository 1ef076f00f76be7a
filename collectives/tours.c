#include "collectives/tours.h"

#include "topo/nvlinks.h"

#include <math.h>
#include <string.h>

enum { STEPS_AFTER_SUCCESS = 3 }; /* for each point */

static double edge(const tp_tour_costs *costs, int a, int b)
{
    return costs->costs[a * costs->size + b];
}

double tp_tour_cost(const tp_tour_costs *costs, const int *order)
{
    double total = edge(costs, order[costs->size - 1], order[0]);

    for (int i = 1; i < costs->size; i++)
        total += edge(costs, order[i - 1], order[i]);
    return total;
}

/* A ring whose order ends with its first point again. */
typedef struct {
    int points[TP_MAX_NODE_GPUS + 1];
    double lengths[TP_MAX_NODE_GPUS]; /* of the edge from each place */
} tour;

static void reverse(const tp_tour_costs *costs, tour *ring, int first, int last)
{
    for (int early = first, late = last; early < late; early++, late--) {
        int point = ring->points[early];
        double length = ring->lengths[early];

        ring->points[early] = ring->points[late];
        ring->points[late] = point;
        ring->lengths[early] = ring->lengths[late - 1];
        ring->lengths[late - 1] = length;
    }
    ring->lengths[first - 1] = edge(costs, ring->points[first - 1], ring->points[first]);
    ring->lengths[last] = edge(costs, ring->points[last], ring->points[last + 1]);
}

/* The end, from `last` on, of the next stretch from `first` whose reversal makes the ring cheaper; or its
 * size.
 */
static int next_gain(const tp_tour_costs *costs, const tour *ring, int first, int last)
{
    const double *from_before = costs->costs + (size_t)ring->points[first - 1] * costs->size;
    const double *from_first = costs->costs + (size_t)ring->points[first] * costs->size;

    while (last < costs->size && from_before[ring->points[last]] + from_first[ring->points[last + 1]] >=
                                     (ring->lengths[first - 1] + ring->lengths[last]) * (1 - 1e-9))
        last++;
    return last;
}

void tp_improve_tour(const tp_tour_costs *costs, int *order)
{
    int size = costs->size;
    tour ring = {0};

    memcpy(ring.points, order, size * sizeof(int));
    ring.points[size] = order[0];
    for (int i = 0; i < size; i++)
        ring.lengths[i] = edge(costs, ring.points[i], ring.points[i + 1]);

    for (int first = 1, unimproved = 0; ++unimproved < size; first = first % (size - 1) + 1) {
        for (int last = first; (last = next_gain(costs, &ring, first, last + 1)) < size; unimproved = 0)
            reverse(costs, &ring, first, last);
    }
    memcpy(order, ring.points, size * sizeof(int));
}

typedef struct {
    const tp_tour_costs *costs;
    guint64 neighbours[TP_MAX_NODE_GPUS];
    guint8 nearest[TP_MAX_NODE_GPUS][TP_MAX_NODE_GPUS]; /* each point's neighbours, cheapest first */
    int degree[TP_MAX_NODE_GPUS];
    double least[TP_MAX_NODE_GPUS]; /* half the cost of each point's two cheapest edges */
    int path[TP_MAX_NODE_GPUS];
    int *best;
    double limit;
    long steps_left;
    bool found;
} search;

/* Leaving `from` for good must leave each unvisited neighbour a way in and a way out. */
static bool strands_nobody(const search *state, int from, int to, guint64 unvisited)
{
    guint64 open = unvisited | tp_gpu_bit(to) | 1;

    for (guint64 rest = state->neighbours[from] & unvisited; rest; rest &= rest - 1) {
        guint64 ways = state->neighbours[tp_lowest_gpu(rest)] & open;
        if (!(ways & (ways - 1)))
            return false;
    }
    return !unvisited || state->neighbours[0] & unvisited;
}

/* `bound` is the least that the unvisited points can add. */
static void extend(search *state, int length, guint64 unvisited, double cost, double bound)
{
    int from = state->path[length - 1];

    if (!unvisited && cost + edge(state->costs, from, 0) < state->limit) {
        state->limit = cost + edge(state->costs, from, 0) - 1e-9;
        state->found = true;
        state->steps_left = MIN(state->steps_left, STEPS_AFTER_SUCCESS * length);
        memcpy(state->best, state->path, length * sizeof(int));
    }
    for (int i = 0; i < state->degree[from] && state->steps_left > 0; i++) {
        int to = state->nearest[from][i];
        guint64 rest = unvisited & ~tp_gpu_bit(to);
        double reached = cost + edge(state->costs, from, to);
        if (rest == unvisited || reached + bound - state->least[to] >= state->limit ||
            !strands_nobody(state, from, to, rest))
            continue;
        state->steps_left--;
        state->path[length] = to;
        extend(state, length + 1, rest, reached, bound - state->least[to]);
    }
}

static void list_neighbours(search *state, int from)
{
    guint8 *nearest = state->nearest[from];

    for (int to = 0; to < state->costs->size; to++) {
        double cost = edge(state->costs, from, to);
        if (to == from || isinf(cost))
            continue;

        int place = state->degree[from]++;
        for (; place > 0 && edge(state->costs, from, nearest[place - 1]) > cost; place--)
            nearest[place] = nearest[place - 1];
        nearest[place] = (guint8)to;
        state->neighbours[from] |= tp_gpu_bit(to);
    }
}

/* No ring is cheaper than the cheapest spanning tree with its dearest edge twice: it crosses that edge's cut
 * twice, and is still connected without one of the two. Prim's algorithm finds the tree. */
static double tree_bound(const tp_tour_costs *costs)
{
    double distance[TP_MAX_NODE_GPUS];
    double total = 0;
    double dearest = 0;
    int joined = 0;

    for (int point = 0; point < TP_MAX_NODE_GPUS; point++)
        distance[point] = HUGE_VAL;
    for (guint64 outside = tp_first_gpus(costs->size) - 1; outside; outside &= ~tp_gpu_bit(joined)) {
        int nearest = tp_lowest_gpu(outside);

        for (guint64 rest = outside; rest; rest &= rest - 1) {
            int point = tp_lowest_gpu(rest);
            distance[point] = MIN(distance[point], edge(costs, joined, point));
            nearest = distance[point] < distance[nearest] ? point : nearest;
        }
        joined = nearest;
        total += distance[joined];
        dearest = MAX(dearest, distance[joined]);
    }
    return total + dearest;
}

bool tp_search_tour(const tp_tour_costs *costs, double limit, long budget, int *order)
{
    search state = {.costs = costs, .limit = limit, .steps_left = budget};
    double bound = 0;

    if (tree_bound(costs) >= limit)
        return false;

    state.best = order;
    for (int point = 0; point < costs->size; point++) {
        list_neighbours(&state, point);
        if (state.degree[point] < 2)
            return false;
        const guint8 *nearest = state.nearest[point];
        state.least[point] = (edge(costs, point, nearest[0]) + edge(costs, point, nearest[1])) / 2;
        if (2 * state.least[point] >= limit)
            return false;
        bound += point > 0 ? state.least[point] : 0;
    }
    extend(&state, 1, tp_first_gpus(costs->size) - 1, 0, bound);
    return state.found;
}
