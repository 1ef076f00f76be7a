#include "collectives/synth_prices.h"

#include "collectives/synth_trees.h"

#include <math.h>

static const double least_cost = 1e-30;
static const double steepest_overload = 20;

tp_prices tp_prices_make(tp_program *program)
{
    return (tp_prices){program, .of_time = g_new0(double, program->links),
                       .costs = g_new0(double, program->links)};
}

void tp_prices_clear(tp_prices *prices)
{
    g_free(prices->of_time);
    g_free(prices->costs);
}

static double load_price(const tp_prices *prices, int link)
{
    const tp_program *program = prices->program;
    double overload = program->busy[link] / fmax(program->time, 1) - 1;

    return tp_wiring_bundle(program->task->wiring, link)->alike *
           exp(fmin(prices->pricing.steepness * overload, steepest_overload));
}

static void set_price(const tp_prices *prices, int link)
{
    const tp_program *program = prices->program;
    double slowness = program->slowness[link];

    prices->of_time[link] =
        prices->load_weight * load_price(prices, link) + prices->dual_weight * program->duals[link];
    prices->costs[link] =
        fmax(prices->of_time[link] * slowness * fmax(1, prices->pricing.crowding * slowness), least_cost);
    if (tp_task_goes_both_ways(program->task))
        prices->costs[tp_link_reversed(link)] = prices->costs[link];
}

static double average_hop_cost(const tp_prices *prices)
{
    const tp_task *task = prices->program->task;
    tp_sketch *sample = tp_grow_tree(task, prices->costs, tp_wiring_root(task->wiring, 0), 0);
    double hops = 0;

    for (int i = 0; i < sample->hop_count; i++)
        hops += (double)sample->hops[i].copies * tp_task_senders(task, sample->root);
    tp_program_weigh_tree(prices->program, sample);
    tp_sketch_free(sample);
    return tp_program_cost(prices->program, prices->of_time) / hops;
}

void tp_set_prices(tp_prices *prices, tp_pricing pricing)
{
    const tp_program *program = prices->program;
    double loads = 0;
    double duals = 0;

    prices->pricing = pricing;
    for (int link = 0; link < program->links; link++) {
        prices->costs[link] = least_cost;
        loads += program->slowness[link] > 0 ? load_price(prices, link) : 0;
        duals += program->duals[link];
    }
    prices->load_weight = (duals > 0 ? pricing.blend : 1) / loads;
    prices->dual_weight = duals > 0 ? (1 - pricing.blend) / duals : 0;
    for (int link = 0; link < program->links; link++)
        if (program->slowness[link] > 0)
            set_price(prices, link);
    prices->depth_cost = pricing.depth_cost > 0 ? pricing.depth_cost * average_hop_cost(prices) : 0;
}

void tp_try_column(tp_prices *prices, double share)
{
    tp_program *program = prices->program;

    for (const tp_entry *entry = program->column; entry < program->column + program->entries; entry++) {
        program->busy[entry->link] += share * entry->time;
        set_price(prices, entry->link);
    }
}
