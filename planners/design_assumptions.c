/* What a design's figures rest on. */
#include "collectives/job.h"
#include "planners/design_answer.h"
#include "topo/assumptions.h"

#include <math.h>

/* A lasting load may take 80% of a circuit's rating. */
static const double socket_watts = 0.8 * 120 * 15;

/* Of the prices in all designs that are not quotes; NULL without any. */
static const char *oldest_date(const tp_designs *answer)
{
    const char *oldest = NULL;

    for (const tp_design *design = answer->designs; design < answer->designs + answer->count; design++)
        for (const tp_part_line *line = design->lines; line < design->lines + design->line_count; line++)
            if (*line->date && !g_str_equal(line->basis, tp_basis_names[TP_QUOTE]))
                oldest = !oldest || strcmp(line->date, oldest) < 0 ? line->date : oldest;
    return oldest;
}

static void assume_prices(GArray *assumptions, const tp_space *space, const tp_designs *answer)
{
    const tp_design *best = answer->designs;
    const char *oldest = oldest_date(answer);

    if (oldest)
        tp_assume(
            assumptions, TP_ASSUMED, "--prices",
            "%s are indicative: single observations from %.7s on, and estimates for %.0f%% of design 1's "
            "cost. 'topoplan list parts' gives their sources.",
            space->request->prices ? "The prices that you did not quote" : "Prices", oldest,
            100 * best->estimated / fmax(best->cost, 1));
}

static void assume_site(GArray *assumptions, const tp_space *space, const tp_design *best)
{
    const tp_design_request *request = space->request;

    tp_assume(assumptions, TP_ASSUMED, NULL,
              "Not counted: %s%s, spares, support and tax. Power is the parts' rated most, without cooling.",
              space->fabric_only ? "the nodes and their NICs, " : "",
              best->racks ? "storage and management networks, racks, the building" : "storage");
    if (best->racks && request->rack_watts <= 0)
        tp_assume(assumptions, TP_ASSUMED, "--rack-kw",
                  "A rack holds %dU and %s; what is sold as a rack gets the power that it needs.",
                  TP_RACK_UNITS, tp_format_watts(tp_rack_watts(request)).text);
    if (best->usd_per_million > 0 && (request->years <= 0 || request->usd_per_kwh <= 0))
        tp_assume(assumptions, TP_ASSUMED, request->years <= 0 ? "--years" : "--usd-per-kwh",
                  "The cost of work spreads the price over %g years of constant use, and adds electricity at "
                  "$%.2f a kWh.",
                  tp_service_years(request), tp_usd_per_kwh(request));
    if (best->racks && request->rack_watts > 0 && !space->given)
        tp_assume(assumptions, TP_ASSUMED, "--rack-kw", "What draws more than one rack may is left out.");
    if (!best->racks && !space->given && best->watts / best->nodes > socket_watts)
        tp_assume(assumptions, TP_ASSUMED, "--power-kw",
                  "A workstation has the room and cooling for its cards, and a supply for %s, which is more "
                  "than a 120 V, 15 A socket gives.",
                  tp_format_watts(best->watts / best->nodes).text);
}

/* Whether some design's rails are oversubscribed between nodes that have NVLink. */
static bool leans_on_nvlink(const tp_designs *answer)
{
    for (const tp_design *design = answer->designs; design < answer->designs + answer->count; design++)
        if (g_strcmp0(design->wiring, tp_wiring_names[TP_WIRING_RAIL]) == 0 && design->oversubscription > 1 &&
            design->nics > 1)
            return true;
    return false;
}

static void assume_fabric(GArray *assumptions, const tp_space *space, const tp_designs *answer)
{
    const tp_design *best = answer->designs;
    const tp_product *server = space->given ? NULL : tp_market_find(space->market, best->server);

    if (space->work == TP_NO_WORK)
        tp_assume(assumptions, TP_ASSUMED, "--model",
                  "The usual fabric is rail-wired, non-blocking InfiniBand, as far as you leave that open. "
                  "Speeds are for large messages, in one job on all the nodes.");
    else if (best->nics)
        tp_assume(
            assumptions, TP_ASSUMED, space->given ? "--oversubscription" : "--nics, --oversubscription",
            "The fabric is sized for this one job, on all the nodes in their order. Other models, or jobs "
            "on scattered nodes, may need more.");
    if (space->work == TP_NO_WORK && leans_on_nvlink(answer))
        tp_assume(
            assumptions, TP_ASSUMED, "--env NCCL_PXN_DISABLE=1",
            "Traffic changes rails inside the nodes where NVLink lets it (PXN), which spares the spines.");
    if (best->nics && server && server->nic_rate > 0 && best->nics < server->nics)
        tp_assume(assumptions, TP_ASSUMED, "--nics",
                  "The design cables %d of the %d NICs that come with each node.", best->nics, server->nics);
    if (best->nics && server && server->nic_rate <= 0)
        tp_assume(
            assumptions, TP_ASSUMED, NULL,
            "NICs sit in x16 slots beside the GPUs, spread evenly over the PCIe switches and sockets, and "
            "are not bonded.");
    if (best->nics && space->given && g_array_index(space->builds, tp_build, 0).bonded)
        tp_assume(
            assumptions, TP_ASSUMED, "--nic",
            "Each NIC is cabled as a bond, with its %d ports on one leaf. The cables between switches have "
            "a port's rate too.",
            TP_BOND_PORTS);
    if (best->cores)
        tp_assume(
            assumptions, TP_ASSUMED, "--prices",
            "Optics are priced as short-reach ones; cables between pods may need dearer long-reach ones.");
    if (!best->nics && best->cluster->facts->fabric.network_origin == TP_GIVEN)
        tp_assume(assumptions, TP_ASSUMED, NULL,
                  "The nodes need no fabric; they are taken to be on the site's own %dG Ethernet.",
                  TP_SITE_GBPS);
    if (best->nics && !best->tiers)
        tp_assume(assumptions, TP_ASSUMED, "--switch-ports",
                  "The two nodes are cabled NIC to NIC, which is predicted as one switch; a third node would "
                  "need one.");
}

static void assume_work(GArray *assumptions, const tp_space *space, const tp_design *best)
{
    const tp_workload *workload = &space->request->workload;

    if (best->gpus < best->cluster->first_gpu[best->nodes])
        tp_assume(assumptions, TP_GIVEN, NULL,
                  "Whole nodes are bought and cabled, but only %d of their %d GPUs work and are counted.",
                  best->gpus, best->cluster->first_gpu[best->nodes]);
    if (space->work == TP_DATA_PARALLEL && best->gpus > 1)
        tp_assume(assumptions, TP_ASSUMED, "--batch",
                  "Each GPU keeps its batch, so a step has %s samples; the model is taken to learn as well "
                  "from that.",
                  tp_format_count(round(best->speed * best->step_seconds)).text);
    if (space->work == TP_SERVING && !workload->llm.requests && space->request->token_seconds <= 0)
        tp_assume(assumptions, TP_ASSUMED, "--token-ms",
                  "Designs are ranked by throughput alone, however long each token takes.");
    if (space->work == TP_LARGE_TRAINING && !workload->llm.global_batch && !workload->batch &&
        !workload->accumulate)
        tp_assume(
            assumptions, TP_ASSUMED, "--global-batch",
            "Each design rounds the model's usual batch to its replicas. That batch limits how many GPUs "
            "pay off.");
    if (best->days > 0)
        tp_assume(assumptions, TP_ASSUMED, NULL,
                  "The days include no time for failures, checkpoints or evaluation.");
    if (!space->counted && 1.1 * best->gpus > TP_MOST_DESIGNED_GPUS)
        tp_assume(assumptions, TP_ASSUMED, "--gpus", "The search stops at %s GPUs.",
                  tp_format_count(TP_MOST_DESIGNED_GPUS).text);
}

tp_assumption *tp_design_assumptions(const tp_space *space, const tp_designs *answer,
                                     const tp_scaling *scaling)
{
    GArray *assumptions = tp_assumptions_new();
    tp_error unused;

    if (answer->count) {
        g_autoptr(tp_job) job = tp_space_job(space, answer->designs->cluster, &unused);

        assume_prices(assumptions, space, answer);
        assume_site(assumptions, space, answer->designs);
        assume_fabric(assumptions, space, answer);
        assume_work(assumptions, space, answer->designs);
        tp_assume_all(assumptions, scaling ? scaling->assumptions : NULL);
        tp_add_job_assumptions(assumptions, job);
    }
    return tp_assumptions_finish(assumptions);
}
