/* A candidate as a design: its figures, its parts list, and a few words for each of its choices. */
#include "planners/amounts.h"
#include "planners/design_answer.h"
#include "topo/words.h"

#include <math.h>

static int tiers_of(const tp_tree_shape *shape)
{
    return (shape->leaves > 0) + (shape->spines > 0) + (shape->cores > 0);
}

/* At the leaves, and after a slash between pods. */
static tp_amount ratio_words(const tp_net *net)
{
    return net->core_ratio > 1 ? tp_amount_of("%g:1/%g:1", net->ratio, net->core_ratio)
                               : tp_amount_of("%g:1", net->ratio);
}

static const char *kind_words(const tp_net *net)
{
    return g_str_equal(net->kind->slug, "ib") ? "IB" : net->kind->title;
}

static char *fabric_words(const tp_choice *choice, const tp_tree_shape *shape)
{
    const tp_net *net = choice->net;
    const tp_build *build = choice->build;
    if (tp_is_farm(choice))
        return g_strdup(build->bridge ? "bridges, site Ethernet" : "site Ethernet");
    if (!net->nics && build->bridge)
        return g_strdup("PCIe, bridged pairs");
    if (!net->nics)
        return g_strdup(build->card && build->gpus > 1 ? "PCIe" : "no fabric");

    GString *words = g_string_new(NULL);

    g_string_printf(words, "%s%dx%dG %s%s, ", build->bridge ? "bridges, " : "",
                    net->nics * tp_nic_ports(build), net->gbps, build->bonded ? "bonded " : "",
                    kind_words(net));
    if (!shape->spines)
        g_string_append(words, net->switches ? "1 switch" : "back to back");
    else
        g_string_append_printf(words, "%d tiers%s %s", tiers_of(shape),
                               net->wiring == TP_WIRING_TOP_OF_RACK ? " ToR" : "", ratio_words(net).text);
    return g_string_free(words, false);
}

G_GNUC_PRINTF(2, 3) static void add_change(GString *changes, const char *format, ...)
{
    va_list arguments;

    g_string_append(changes, changes->len ? ", " : "");
    va_start(arguments, format);
    g_string_append_vprintf(changes, format, arguments);
    va_end(arguments);
}

static void add_net_changes(GString *changes, const tp_net *net, const tp_net *first,
                            const tp_tree_shape *shape)
{
    if (!net->nics) {
        if (first->nics)
            add_change(changes, "no fabric");
        return;
    }
    if (net->gbps != first->gbps)
        add_change(changes, "%dx%dG a node", net->nics, net->gbps);
    else if (net->nics != first->nics)
        add_change(changes, "%d NIC%s a node", net->nics, tp_plural(net->nics));
    if (net->kind != first->kind || net->switches != first->switches)
        add_change(changes, "%s %s %s", kind_words(net), net->switches ? "on" : "without",
                   net->switches ? net->switches->slug : "a switch");
    if (shape->spines && net->wiring != MAX(first->wiring, TP_WIRING_RAIL))
        add_change(changes, "%s wiring", tp_wiring_names[net->wiring]);
    if (shape->spines &&
        (net->ratio != MAX(first->ratio, !first->nics) || net->core_ratio != MAX(first->core_ratio, 1)))
        add_change(changes, "%s",
                   net->ratio == 1 && net->core_ratio == 1 ? "non-blocking" : ratio_words(net).text);
}

/* Another GPU makes it another design, which is described whole. */
static char *change_words(const tp_design *design, const tp_choice *choice, const tp_choice *first,
                          const tp_tree_shape *shape)
{
    const tp_build *build = choice->build;
    int more = tp_choice_gpus(choice) - tp_choice_gpus(first);
    if (build->gpu != first->build->gpu)
        return g_strdup_printf("%s, %s", design->hardware, design->fabric);

    GString *changes = g_string_new(NULL);
    if (more)
        add_change(changes, "%s %s GPU%s", tp_format_count(abs(more)).text, more > 0 ? "more" : "fewer",
                   tp_plural(abs(more)));
    if (build->server != first->build->server || (build->gpus != first->build->gpus && choice->nodes > 1))
        add_change(changes, "in %d x %s", choice->nodes / build->server->nodes, build->server->slug);
    if (!build->bridge != !first->build->bridge)
        add_change(changes, build->bridge ? "with bridges" : "without bridges");
    add_net_changes(changes, choice->net, first->net, shape);
    return g_string_free(changes, false);
}

static char *layout_words(const tp_space *space, const tp_performance *pace)
{
    bool serving = space->work == TP_SERVING;
    if (space->work < TP_LARGE_TRAINING)
        return g_strdup("");

    g_autofree char *options = tp_llm_layout_options(&pace->layout, serving);
    return g_strdup_printf("%s --%s %d", options, serving ? "requests" : "global-batch", pace->batch);
}

static void list_parts(const GArray *purchases, tp_design *design)
{
    design->line_count = (int)purchases->len;
    design->lines = g_new(tp_part_line, purchases->len);
    for (guint i = 0; i < purchases->len; i++) {
        const tp_purchase *bought = &g_array_index(purchases, tp_purchase, i);
        const tp_offer *offer = bought->offer;

        design->lines[i] = (tp_part_line){
            .role = bought->role,
            .part = g_strdup(bought->product->slug),
            .title = g_strdup(bought->product->title),
            .quantity = bought->quantity,
            .unit_usd = offer ? offer->usd : (double)NAN,
            .unit_watts = bought->product->watts,
            .basis = offer ? tp_basis_names[offer->basis] : "unpriced",
            .date = g_strdup(offer ? offer->date : ""),
            .source = g_strdup(offer ? offer->source : ""),
        };
        design->estimated += offer && offer->basis == TP_ESTIMATE ? bought->quantity * offer->usd : 0;
    }
}

static void describe_network(const tp_choice *choice, const tp_tree_shape *shape, tp_design *design)
{
    const tp_net *net = choice->net;

    design->nics = net->nics;
    design->nic_rate = tp_nic_ports(choice->build) * net->gbps * TP_GIGABIT;
    design->network = net->kind->slug;
    design->wiring = shape->spines ? tp_wiring_names[net->wiring] : NULL;
    design->tiers = tiers_of(shape);
    design->switch_ports = net->switches ? net->ports : 0;
    design->oversubscription = shape->spines ? net->ratio : 1;
    design->core_oversubscription = net->core_ratio;
    design->leaves = shape->leaves;
    design->spines = shape->pods * shape->spines;
    design->cores = shape->cores;
    for (int i = 0; i < design->line_count; i++)
        design->cables += g_str_has_suffix(design->lines[i].role, "cable") ? design->lines[i].quantity : 0;
}

bool tp_describe_design(const tp_search *search, tp_candidate *candidate, const tp_candidate *first,
                        tp_design *design, tp_error *error)
{
    const tp_space *space = search->space;
    const tp_choice *choice = &candidate->choice;
    const tp_performance *pace = &candidate->pace;
    g_autoptr(GArray) purchases = tp_search_purchases(search, candidate);
    bool priced = candidate->totals.unpriced == 0;
    tp_tree_shape shape;

    tp_choice_shape(space, choice, &shape);
    *design = (tp_design){
        .hardware = g_strdup_printf("%s x %s", tp_format_count(tp_choice_gpus(choice)).text,
                                    choice->build->gpu->title),
        .fabric = fabric_words(choice, &shape),
        .gpu = choice->build->gpu->slug,
        .server = g_strdup(choice->build->server->slug),
        .gpus = tp_choice_gpus(choice),
        .nodes = choice->nodes,
        .bridged = choice->build->bridge,
        .cost = candidate->totals.usd,
        .priced = priced,
        .watts = candidate->totals.watts,
        .racks = candidate->racks,
        .speed = pace->speed,
        .efficiency = pace->efficiency,
        .step_seconds = pace->step_seconds,
        .days = tp_days_at(search, pace->speed),
        .usd_per_million =
            priced && !space->fabric_only ? 1e6 * tp_measure_of(search, candidate, TP_COST_OF_WORK) : 0,
        .batch = pace->batch,
        .allreduce = pace->allreduce,
        .layout = layout_words(space, pace),
        .cluster = tp_choice_cluster(space, choice, error),
    };
    design->change = change_words(design, choice, &first->choice, &shape);
    list_parts(purchases, design);
    if (choice->net->nics)
        describe_network(choice, &shape, design);
    return design->cluster;
}

void tp_design_clear(tp_design *design)
{
    for (tp_part_line *line = design->lines; line < design->lines + design->line_count; line++) {
        g_free(line->part);
        g_free(line->title);
        g_free(line->date);
        g_free(line->source);
    }
    tp_cluster_free(design->cluster);
    g_free(design->lines);
    g_free(design->hardware);
    g_free(design->fabric);
    g_free(design->change);
    g_free(design->server);
    g_free(design->layout);
}
