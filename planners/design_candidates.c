/* The candidates, listed a span at a time. Each starts with figures that it cannot beat: a floor under its
 * cost and power, and its GPUs' speed without communication. */
#include "planners/design_search.h"

#include <math.h>

/* A large model's layouts need round numbers of GPUs, and take longer to predict. */
enum { COUNTS_AN_OCTAVE = 32, ROUND_COUNTS_AN_OCTAVE = 8, FINER_STEPS = 4 };

static tp_candidate hopeful(const tp_space *space, tp_count_span *span, tp_choice choice,
                            const tp_tree_shape *shape)
{
    int gpus = tp_choice_gpus(&choice);
    tp_order order;

    tp_choice_order(space, &choice, shape, &order);
    return (tp_candidate){choice,
                          tp_order_floor(&order),
                          tp_order_racks(space, &choice, &order),
                          {.speed = gpus < span->ceiling.least_gpus ? 0 : gpus * span->ceiling.speed,
                           .efficiency = space->work == TP_DATA_PARALLEL ? 1 : HUGE_VAL},
                          .span = span};
}

static int rail_tiers(const tp_choice *choice, const tp_tree_shape *shape)
{
    return !shape->leaves ? 0 : choice->nodes <= shape->nodes_per_leaf ? 1 : shape->pods == 1 ? 2 : 3;
}

void tp_list_candidates(tp_search *search, tp_count_span *span)
{
    const tp_build *build = span->stand_in.choice.build;
    tp_tree_shape shape;

    span->candidates = g_array_new(false, false, sizeof(tp_candidate));
    for (int nodes = span->first; nodes <= span->last; nodes += span->step) {
        for (guint i = 0; i < build->nets->len; i++) {
            tp_choice choice = {build, &g_array_index(build->nets, tp_net, i), nodes};
            if (!tp_choice_shape(search->space, &choice, &shape))
                continue;

            tp_candidate candidate = hopeful(search->space, span, choice, &shape);
            candidate.rail_tiers = rail_tiers(&choice, &shape);
            for (guint known = 0; known < search->known->len && !search->space->request->exhaustive; known++)
                tp_tighten(search, search->known->pdata[known], &candidate);
            g_array_append_val(span->candidates, candidate);
        }
    }
    search->candidates += (int)span->candidates->len;
}

tp_candidate *tp_find_candidate(tp_search *search, const tp_choice *choice)
{
    for (guint i = 0; i < search->spans->len; i++) {
        tp_count_span *span = search->spans->pdata[i];
        if (span->stand_in.choice.build != choice->build || choice->nodes < span->first ||
            choice->nodes > span->last)
            continue;
        if (!span->candidates)
            tp_list_candidates(search, span);
        for (guint index = 0; index < span->candidates->len; index++) {
            tp_candidate *candidate = &g_array_index(span->candidates, tp_candidate, index);
            if (candidate->choice.net == choice->net && candidate->choice.nodes == choice->nodes)
                return candidate;
        }
    }
    return NULL;
}

static void add_span(tp_search *search, const tp_build *build, tp_count_span counts)
{
    tp_count_span *span = g_memdup2(&counts, sizeof counts);
    const tp_net none = {0};

    span->stand_in = hopeful(search->space, span, (tp_choice){build, &none, span->first}, NULL);
    span->stand_in.pace = hopeful(search->space, span, (tp_choice){build, &none, span->last}, NULL).pace;
    span->stand_in.choice.net = NULL;
    g_ptr_array_add(search->spans, span);
}

static int step_from(const tp_search *search, const tp_build *build, int octave_first)
{
    int counts = search->space->work == TP_DATA_PARALLEL ? COUNTS_AN_OCTAVE : ROUND_COUNTS_AN_OCTAVE;

    return MAX(octave_first / counts, build->least_nodes);
}

static void add_octaves(tp_search *search, const tp_build *build, const tp_ceiling *ceiling)
{
    for (int first = build->least_nodes; first <= build->most_nodes; first *= 2) {
        int step = step_from(search, build, first);
        if (first > build->least_nodes && first * build->gpus > ceiling->most_gpus)
            return;

        add_span(search, build,
                 (tp_count_span){.ceiling = *ceiling,
                                 .first = first,
                                 .last = MIN(2 * first - step, build->most_nodes),
                                 .step = step,
                                 .octave = true});
    }
}

static void add_finer_span(tp_search *search, const tp_count_span *span, int nodes, bool larger)
{
    const tp_build *build = span->stand_in.choice.build;
    int gap = larger || nodes > span->first ? span->step : step_from(search, build, nodes / 2);
    int step = MAX(gap / FINER_STEPS, build->least_nodes);
    int below = larger ? nodes : nodes - gap;
    int last = MIN(below + gap - step, build->most_nodes);

    if (below + step <= last)
        add_span(
            search, build,
            (tp_count_span){.ceiling = span->ceiling, .first = below + step, .last = last, .step = step});
}

void tp_add_finer_counts(tp_search *search, const tp_candidate *candidate, bool larger)
{
    const tp_build *own = candidate->choice.build;
    int nodes = candidate->choice.nodes;

    for (guint i = 0; i < search->spans->len; i++) {
        const tp_count_span *span = search->spans->pdata[i];
        const tp_build *build = span->stand_in.choice.build;
        bool alike = build->server == own->server && build->gpu == own->gpu && build->gpus == own->gpus;
        if (alike && span->octave && span->first <= nodes && nodes <= span->last)
            add_finer_span(search, span, nodes, larger);
    }
}

static void free_span(gpointer data)
{
    tp_count_span *span = data;

    g_clear_pointer(&span->candidates, g_array_unref);
    g_free(span);
}

tp_search *tp_search_new(const tp_space *space, tp_error *error)
{
    g_autoptr(tp_search) search = g_new(tp_search, 1);

    *search = (tp_search){space, g_array_new(false, false, sizeof(tp_ceiling)),
                          g_ptr_array_new_with_free_func(free_span), tp_miniatures_new(),
                          .known = g_ptr_array_new()};
    g_array_set_clear_func(search->ceilings, (GDestroyNotify)tp_ceiling_clear);
    for (guint i = 0; i < space->builds->len; i++) {
        const tp_build *build = &g_array_index(space->builds, tp_build, i);
        tp_ceiling ceiling;
        bool sound = tp_build_ceiling(space, build, &ceiling, error);
        g_array_append_val(search->ceilings, ceiling);
        if (!sound)
            return NULL;
        search->tokens_per_unit = ceiling.tokens_per_unit;
        add_octaves(search, build, &ceiling);
    }
    return g_steal_pointer(&search);
}

void tp_search_free(tp_search *search)
{
    if (!search)
        return;
    g_array_unref(search->ceilings);
    g_ptr_array_unref(search->spans);
    g_hash_table_unref(search->miniatures);
    g_ptr_array_unref(search->known);
    g_free(search);
}
