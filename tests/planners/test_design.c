/* Designs against published fabrics, exhaustive search, and the other commands' own predictions. */
#include "planners/design.h"
#include "tests/support/system.h"

#include <math.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_designs, tp_designs_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tp_scaling, tp_scaling_free)

#define REQUEST(...) (&(tp_design_request){__VA_ARGS__})
#define NODE(source)                                                                                         \
    .sources = (const char *const[])                                                                         \
    {                                                                                                        \
        source, NULL                                                                                         \
    }

static tp_designs *design(const tp_design_request *request)
{
    tp_error error;
    tp_designs *answer = tp_design_cluster(test_catalog(), request, &error);

    if (!answer)
        g_error("%s", error.message);
    return answer;
}

static int count_of(const tp_design *one, const char *role)
{
    int count = 0;

    for (int i = 0; i < one->line_count; i++)
        count += g_str_equal(one->lines[i].role, role) ? one->lines[i].quantity : 0;
    return count;
}

static const tp_design *design_for(const tp_designs *answer, unsigned reason)
{
    for (int i = 0; i < answer->count; i++)
        if (answer->designs[i].reasons & reason)
            return &answer->designs[i];
    return NULL;
}

/* NVIDIA's DGX SuperPOD reference architectures for H100, B200 and B300. */
static void test_published_fabrics(void)
{
    static const struct {
        int nodes, ports, gbps, leaves, spines, cores;
    } published[] = {
        {32, 64, 400, 8, 4, 0},       {96, 64, 400, 24, 16, 0},       {256, 64, 400, 64, 32, 0},
        {512, 64, 400, 128, 128, 64}, {2048, 64, 400, 512, 512, 256}, {72, 144, 800, 8, 4, 0},
        {288, 144, 800, 32, 18, 0},   {576, 144, 800, 64, 36, 0},     {1296, 144, 800, 144, 72, 0},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(published); i++) {
        g_autoptr(tp_designs) answer =
            design(REQUEST(NODE("preset:dgx-b200"), .system = {.nodes = published[i].nodes,
                                                               .switch_ports = published[i].ports,
                                                               .nic_rate = published[i].gbps * TEST_GBPS}));
        const tp_design *best = answer->designs;

        g_assert_cmpint(best->leaves, ==, published[i].leaves);
        g_assert_cmpint(best->spines, ==, published[i].spines);
        g_assert_cmpint(best->cores, ==, published[i].cores);
        g_assert_cmpint(best->cables, ==, 8 * published[i].nodes * best->tiers);
        g_assert_cmpint(count_of(best, "server") + count_of(best, "NIC"), ==, 0);
    }
}

static void assert_adds_up(const tp_design *one)
{
    int switches = one->leaves + one->spines + one->cores;
    int nics = one->nodes * one->nics;
    int switch_ends = 2 * one->cables - nics;
    double cost = 0;
    double watts = 0;

    for (const tp_part_line *line = one->lines; line < one->lines + one->line_count; line++) {
        cost += line->quantity * line->unit_usd;
        watts += line->quantity * line->unit_watts;
    }
    assert_near(one->cost, cost, 1e-12);
    assert_near(one->watts, watts, 1e-12);
    g_assert_cmpint(count_of(one, "NIC transceiver"), ==, nics);
    g_assert_cmpint(switch_ends, <=, switches * one->switch_ports);
    g_assert_cmpint(2 * count_of(one, "switch transceiver"), >=, switch_ends);
    g_assert_cmpint(2 * count_of(one, "switch transceiver"), <=, switch_ends + switches);
}

/* At 400G, each of the catalog's switches has two ports to a cage. */
static void test_any_fabric_adds_up(void)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(6);

    for (int round = 0; round < 25; round++) {
        int nodes = round < 2 ? round + 2 : (int)exp(g_rand_double_range(dice, 1, 7));
        g_autoptr(tp_designs) answer = design(REQUEST(NODE("preset:dgx-h100"), .system.nodes = nodes));

        g_assert_cmpfloat(answer->designs->oversubscription, ==, 1);
        g_assert_true((answer->designs->tiers == 0) == (nodes == 2));
        for (int i = 0; i < answer->count; i++)
            assert_adds_up(&answer->designs[i]);
    }
}

/* Two ports need the same fabric whether or not they are bonded. */
static void test_a_bond_is_cabled_port_by_port(void)
{
    static const int cases[][2] = {{2, 0}, {12, 64}, {32, 64}, {33, 64}, {256, 64}, {2048, 64}};
    g_autofree char *bond =
        test_scratch_file("bond.txt", "GPU0 mlx5_bond_0\nGPU0 X PIX\nmlx5_bond_0 PIX X\n");
    g_autofree char *port = test_scratch_file("port.txt", "GPU0 rocep1s0\nGPU0 X PIX\nrocep1s0 PIX X\n");

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int nodes = cases[i][0];
        g_autoptr(tp_designs) bonded = design(
            REQUEST(NODE(bond),
                    .system = {.nodes = nodes, .switch_ports = cases[i][1], .nic_rate = 800 * TEST_GBPS}));
        g_autoptr(tp_designs) plain = design(REQUEST(
            NODE(port),
            .system = {.nodes = 2 * nodes, .switch_ports = cases[i][1], .nic_rate = 400 * TEST_GBPS}));

        g_assert_cmpint(count_of(bonded->designs, "NIC transceiver"), ==, 2 * (gint64)nodes);
        g_assert_cmpint(count_of(bonded->designs, "node cable"), ==, nodes == 2 ? 2 : 2 * nodes);
        assert_near(bonded->designs->nic_rate, 800 * TEST_GBPS, 1e-12);
        if (nodes == 2)
            continue;
        g_assert_cmpint(bonded->designs->switch_ports, ==, cases[i][1]);
        g_assert_cmpint(bonded->designs->cables, ==, plain->designs->cables);
        assert_near(bonded->designs->cost, plain->designs->cost, 1e-12);
    }
}

static void assert_as_exhaustive(tp_design_request request, bool by_cost)
{
    g_autoptr(tp_designs) searched = design(&request);
    request.exhaustive = true;
    g_autoptr(tp_designs) exhausted = design(&request);

    g_assert_true(searched->met == exhausted->met);
    if (by_cost)
        assert_near(searched->designs->cost, exhausted->designs->cost, 0.002);
    else
        assert_near(searched->designs->speed, exhausted->designs->speed, 0.003);
    g_assert_cmpint(searched->predicted, <=, exhausted->predicted);
}

static void test_against_exhaustive_search(void)
{
    static const char *const models[] = {"vgg16", "bert-large", "llama3-8b", "mixtral-8x7b"};
    static const char *const catalogs[] = {"a6000,h100-sxm", "a100-sxm,l40s", "b200,h100-pcie"};
    g_autoptr(GRand) dice = g_rand_new_with_seed(7);

    for (int round = 0; round < 12; round++) {
        tp_design_request request = {
            .workload = {.model = models[round % 4], .llm.serve = round % 4 > 1 && round > 7},
            .system.gpu = catalogs[round % 3],
            .watts = g_rand_double_range(dice, 25e3, 45e3),
            .budget = g_rand_double_range(dice, 6e5, 1.5e6)};
        assert_as_exhaustive(request, false);

        g_autoptr(tp_designs) fastest = design(&request);
        *(round % 4 < 2 ? &request.samples_per_second : &request.tokens_per_second) =
            g_rand_double_range(dice, 0.3, 0.95) * fastest->designs->speed;
        assert_as_exhaustive(request, true);
    }
}

static tp_scaling *scale_on(const tp_design *one, const tp_workload *workload)
{
    tp_error error;
    g_autofree char *xml = tp_cluster_export(one->cluster, "xml", NULL, &error);
    g_autoptr(tp_cluster) cluster = tp_cluster_parse(test_catalog(), "design.xml", xml, NULL, &error);
    g_autoptr(tp_job) job = tp_job_new(cluster, &(tp_job_options){0}, &error);

    g_assert_cmpint(tp_job_gpus(job), ==, one->gpus);
    return tp_scale(job, workload, &error);
}

static void test_xml_predicts_the_same(void)
{
    static const tp_design_request requests[] = {
        {.workload.model = "bert-large", .budget = 4e4},
        {.workload.model = "vgg16", .budget = 2e8},
        {.workload.model = "llama3-70b", .budget = 1.5e7},
        {.workload = {.model = "llama3-70b", .llm.serve = true}, .budget = 2e6},
    };

    for (const tp_design_request *request = requests; request < requests + G_N_ELEMENTS(requests);
         request++) {
        g_autoptr(tp_designs) answer = design(request);

        for (const tp_design *one = answer->designs; one < answer->designs + answer->count; one++) {
            g_autoptr(tp_scaling) scaling = scale_on(one, &request->workload);
            if (scaling->llm)
                assert_near(scaling->llm->layouts->tokens_per_second, one->speed, 1e-9);
            else
                assert_near(scaling->rows[scaling->row_count - 1].step_seconds, one->step_seconds, 1e-9);
        }
    }
}

/* Only past 2,048 GPUs are layouts taken from miniatures. */
static void test_miniatures_lose_little(void)
{
    tp_design_request request = {.workload.model = "llama3-70b",
                                 .servers = "dgx-b200",
                                 .gpus = 4096,
                                 .system.network = "ib",
                                 .system.switch_ports = 64,
                                 .budget = 2.05e8};
    g_autoptr(tp_designs) searched = design(&request);
    g_autoptr(tp_scaling) scaling = scale_on(searched->designs, &request.workload);

    request.exhaustive = true;
    g_autoptr(tp_designs) exhausted = design(&request);
    assert_near(searched->designs->speed, exhausted->designs->speed, 0.02);
    assert_near(searched->designs->speed, scaling->llm->layouts->tokens_per_second, 1e-9);
}

static void test_context_of_the_best(void)
{
    g_autoptr(tp_designs) answer =
        design(REQUEST(.workload.model = "bert-large", .budget = 3e7, .racks = 40));
    const tp_design *best = answer->designs;
    const tp_design *upgrade = design_for(answer, TP_DESIGN_UPGRADE);
    const tp_design *saving = design_for(answer, TP_DESIGN_SAVING);

    g_assert_true(best->meets_request && best->cost <= 3e7 && best->racks <= 40);
    g_assert_true(upgrade->speed >= 1.05 * best->speed && !upgrade->meets_request);
    g_assert_true(!saving || (saving->speed >= 0.99 * best->speed && saving->cost < best->cost));
    for (const tp_design *one = best; one < best + answer->count; one++) {
        g_assert_true(!one->meets_request || one->speed <= 1.003 * best->speed);
        for (const tp_design *other = best; other < best + answer->count && one->reasons & TP_DESIGN_FRONTIER;
             other++)
            g_assert_false(other->racks <= 40 && other->cost < one->cost && other->speed > one->speed);
    }
}

static void test_bridges_pay_only_where_communication_shows(void)
{
    g_autofree char *prices = test_scratch_file("quotes.csv", "part,usd\nbridge-a6000,250\n");
    tp_design_request request = {
        .workload.model = "bert-large", .system.gpu = "a6000", .gpus = 4, .prices = prices};
    g_autoptr(tp_designs) talkative = design(&request);

    request.workload.accumulate = 1000;
    g_autoptr(tp_designs) quiet = design(&request);
    g_assert_true(talkative->designs->bridged);
    g_assert_false(quiet->designs->bridged);
    g_assert_cmpfloat(talkative->designs->cost - quiet->designs->cost, ==, 500);
}

static void test_cost_of_work(void)
{
    g_autofree char *prices =
        test_scratch_file("quotes.csv", "part,usd,watts\nworkstation,4000,700\na6000,4766\n");
    g_autoptr(tp_designs) answer =
        design(REQUEST(.workload = {.parameters = 1e6, .step_seconds = 1, .batch = 1}, .system.gpu = "a6000",
                       .servers = "workstation", .gpus = 1, .prices = prices, .years = 1, .usd_per_kwh = 0.2,
                       .samples = 86400));

    /* A dollar and a kWh an hour, for 3,600 samples. */
    assert_near(answer->designs->usd_per_million, 1.2 / 3600 * 1e6, 1e-6);
    assert_near(answer->designs->days, 1, 1e-6);
}

static void test_racks(void)
{
    tp_design_request request = {
        .workload.model = "resnet50", .servers = "hgx-h100", .system.nodes = 8, .nics = 1};
    g_autoptr(tp_designs) usual = design(&request);

    request.rack_watts = 25e3;
    g_autoptr(tp_designs) sparse = design(&request);
    g_assert_cmpint(usual->designs->racks, ==, 2 + 1);
    g_assert_cmpint(sparse->designs->racks, ==, 4 + 1);
}

static void test_the_limit_that_binds(void)
{
    tp_design_request request = {
        .workload.model = "resnet50", .system.gpu = "h100-sxm", .samples_per_second = 1e5};
    g_autoptr(tp_designs) unlimited = design(&request);

    request.budget = unlimited->designs->cost - 1;
    g_autoptr(tp_designs) poor = design(&request);
    g_assert_false(poor->met || poor->designs->meets_request);
    g_assert_cmpstr(poor->binding[0], ==, "--budget");
    g_assert_cmpfloat(poor->designs->cost, ==, unlimited->designs->cost);
    assert_contains(poor->verdict, tp_format_usd(unlimited->designs->cost).text);

    request.budget = 1e9;
    request.watts = 2e4;
    g_autoptr(tp_designs) dark = design(&request);
    g_assert_cmpstrv(dark->binding, ((const char *[]){"--power-kw", "--samples-per-second", NULL}));

    request.budget = 1e3;
    request.watts = 1e2;
    g_autoptr(tp_designs) both = design(&request);
    g_assert_cmpstrv(both->binding, ((const char *[]){"--budget", "--power-kw", NULL}));
}

/* Training keeps more than 12 bytes for each parameter, and no GPU that has a price holds over 288 GB. */
static void test_size_and_racks_bind(void)
{
    g_autoptr(tp_designs) cramped = design(REQUEST(.workload.model = "llama3-405b", .gpus = 4));
    g_autoptr(tp_designs) weak = design(
        REQUEST(.workload.model = "resnet50", .servers = "hgx-h100", .budget = 1e6, .rack_watts = 1e4));
    g_autoptr(tp_designs) vast =
        design(REQUEST(NODE("preset:dgx-h100"), .system = {.nodes = 4096, .switch_ports = 16}));

    g_assert_false(cramped->met || cramped->designs->meets_request);
    g_assert_cmpstrv(cramped->binding, ((const char *[]){"--gpus", NULL}));
    g_assert_cmpfloat(cramped->designs->gpus * 288e9, >, 405e9 * 12);
    g_assert_cmpstrv(weak->binding, ((const char *[]){"--rack-kw", NULL}));
    g_assert_cmpint(weak->designs->gpus, ==, 8);
    g_assert_true(!vast->met && !vast->count);
    assert_contains(vast->verdict, "--switch-ports");
}

/* Every number of requests is tried, by `scale`'s own search. */
static void test_token_limit_against_brute_force(void)
{
    tp_design_request request = {.workload = {.model = "llama3-70b", .llm.serve = true},
                                 .servers = "hgx-h100",
                                 .gpus = 8,
                                 .token_seconds = 0.03};
    g_autoptr(tp_designs) answer = design(&request);
    tp_error error;
    g_autoptr(tp_job) job = tp_job_new(answer->designs->cluster, &request.job, &error);
    tp_workload workload = request.workload;
    double most = 0;

    for (workload.llm.requests = 1; workload.llm.requests <= 2 * answer->designs->batch;
         workload.llm.requests++) {
        tp_llm_estimate best;
        g_assert_true(tp_llm_best(job, &workload, &best, &error));
        if (best.fits && best.loaded_decode_seconds <= request.token_seconds)
            most = fmax(most, best.tokens_per_second);
    }
    assert_near(answer->designs->speed, most, 0.005);

    /* Eight H100 need 5 ms only to read 140 GB of weights. */
    request.token_seconds = 0.004;
    g_autoptr(tp_designs) hasty = design(&request);
    g_assert_false(hasty->met);
}

/* At 7:1 each rail of these 108 nodes fits one RoCE switch, which beats a non-blocking fabric that hashes. */
static void test_nothing_shown_beats_the_best(void)
{
    g_autoptr(tp_designs) answer =
        design(REQUEST(.workload.model = "llama3-70b", .servers = "gb200-nvl72", .budget = 2e7));
    const tp_design *best = answer->designs;

    for (const tp_design *one = best + 1; one < best + answer->count; one++)
        g_assert_false(one->cost < best->cost && one->speed >= best->speed);
}

/* Replicas without a fabric add up exactly, and 83 lies between an octave's counts of 80 and 88. */
static void test_counts_near_the_best_are_finer(void)
{
    tp_design_request request = {
        .workload = {.model = "llama3-8b", .llm.serve = true}, .servers = "hgx-h100", .gpus = 8};
    g_autoptr(tp_designs) one = design(&request);

    request.gpus = 0;
    request.budget = 83 * one->designs->cost;
    g_autoptr(tp_designs) within_budget = design(&request);
    g_assert_cmpint(within_budget->designs->nodes, ==, 82);

    request.budget = 0;
    request.tokens_per_second = 83 * one->designs->speed;
    g_autoptr(tp_designs) for_target = design(&request);
    g_assert_cmpint(for_target->designs->nodes, ==, 84);
}

/* Whether the best of the round counts has bridges or not, a finer count with the other may win. */
static void test_a_target_finds_what_a_budget_does(void)
{
    tp_design_request request = {.workload.model = "llama3-8b", .system.gpu = "a6000", .budget = 1.13e6};
    g_autoptr(tp_designs) within_budget = design(&request);

    request.budget = 0;
    request.tokens_per_second = 0.9999 * within_budget->designs->speed;
    g_autoptr(tp_designs) for_target = design(&request);
    g_assert_cmpint(within_budget->designs->nodes, ==, 19);
    g_assert_cmpfloat(for_target->designs->cost, ==, within_budget->designs->cost);
}

/* Any option of serving asks for it. */
static void test_workstations_serve_side_by_side(void)
{
    tp_design_request request = {.workload = {.model = "llama3-8b", .llm.prompt = 512},
                                 .system.gpu = "rtxpro6000",
                                 .servers = "workstation",
                                 .gpus = 4};
    g_autoptr(tp_designs) one = design(&request);

    request.gpus = 0;
    request.budget = 2 * one->designs->cost;
    g_autoptr(tp_designs) two = design(&request);
    g_assert_true(two->serving);
    g_assert_cmpint(two->designs->nodes, ==, 2);
    g_assert_cmpint(two->designs->nics, ==, 0);
    assert_near(two->designs->speed, 2 * one->designs->speed, 0.01);
}

static void test_unpriced_is_never_free(void)
{
    g_autofree char *prices = test_scratch_file("quotes.csv", "part,usd\nmi300x-server,1000\n");
    g_autoptr(tp_designs) open = design(REQUEST(.workload.model = "resnet50", .budget = 1e5));
    g_autoptr(tp_designs) quoted =
        design(REQUEST(.workload.model = "resnet50", .budget = 2e3, .prices = prices));
    g_autoptr(tp_designs) forced =
        design(REQUEST(.workload.model = "resnet50", .system.gpu = "mi300x", .budget = 1e9));
    g_autoptr(tp_designs) fabric = design(REQUEST(NODE("preset:dgx-a100"), .system.nodes = 20));

    g_assert_true(g_strv_contains((const char *const *)open->unpriced, "mi300x-server"));
    for (int i = 0; i < open->count; i++)
        g_assert_true(open->designs[i].priced);
    g_assert_cmpstr(quoted->designs->gpu, ==, "mi300x");
    g_assert_false(forced->met);
    g_assert_cmpstrv(forced->binding, ((const char *[]){"--prices", NULL}));
    assert_contains(forced->verdict, "no price: mi300x-server");
    g_assert_true(fabric->met && !fabric->designs->priced);
    assert_contains(fabric->verdict, "qm8790, cable-200g");
}

/* With no price to weigh it against, a gain of under 1% must not buy bridges. */
static void test_unpriced_nodes_get_no_luxuries(void)
{
    g_autoptr(tp_designs) answer = design(REQUEST(.workload = {.model = "bert-large", .accumulate = 1000},
                                                  .system.gpu = "titan-rtx", .gpus = 2));

    g_assert_false(answer->designs->priced || answer->designs->bridged);
}

/* An edit to every node, asked for or stored, is the option that says the same. */
static void test_edits_change_every_node(void)
{
    g_autofree char *stored = test_scratch_file(
        "cluster.xml",
        "<cluster version='1'><nodes count='64' type='preset:dgx-h100'/>"
        "<edit link='nic*:net' to='200Gb/s'/><edit link='node3/nic0:net' to='off'/></cluster>");
    g_autoptr(tp_designs) stated =
        design(REQUEST(NODE("preset:dgx-h100"), .system = {.nodes = 64, .nic_rate = 200 * TEST_GBPS}));
    const tp_design_request requests[] = {
        {NODE("preset:dgx-h100"), .system.nodes = 64,
         .edits = (const char *const[]){"*/nic*:net=200Gb/s", NULL}},
        {NODE(stored)},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_autoptr(tp_designs) edited = design(&requests[i]);
        g_assert_cmpstr(edited->designs->fabric, ==, stated->designs->fabric);
        g_assert_cmpint(edited->designs->cables, ==, stated->designs->cables);
        assert_near(edited->designs->speed, stated->designs->speed, 1e-9);
        assert_near(edited->designs->allreduce, stated->designs->allreduce, 1e-9);
    }
}

static void test_devices_work_and_whole_nodes_are_bought(void)
{
    g_autoptr(tp_designs) answer =
        design(REQUEST(NODE("preset:dgx-h100"), .workload = {.model = "resnet50", .batch = 64},
                       .job.devices = "0,1", .gpus = 8));
    const tp_design *best = answer->designs;

    g_assert_cmpint(count_of(best, "server"), ==, 4);
    g_assert_cmpint(best->gpus, ==, 8);
    assert_near(best->speed * best->step_seconds, 8 * 64, 1e-9);
}

static void test_copper_stays_in_its_rack(void)
{
    g_autofree char *prices = test_scratch_file("quotes.csv", "part,usd\ndac-400g,200\n");
    g_autoptr(tp_designs) near =
        design(REQUEST(NODE("preset:dgx-h100"), .system.nodes = 4, .prices = prices));
    g_autoptr(tp_designs) far = design(REQUEST(NODE("preset:dgx-h100"), .system.nodes = 8, .prices = prices));

    g_assert_cmpint(
        count_of(near->designs, "NIC transceiver") + count_of(near->designs, "switch transceiver"), ==, 0);
    g_assert_cmpint(count_of(far->designs, "NIC transceiver"), ==, 64);
}

static void test_csv(void)
{
    g_autofree char *prices = test_scratch_file(
        "quotes.csv", "part,usd,vendor,date\nqm9700,30000.25,\"=cmd|'x'!A1;@SUM(1), \"\"Ltd\"\"\",-1\n");
    tp_design_request request = {NODE("preset:dgx-h100"), .system.nodes = 64, .prices = prices};
    g_autoptr(tp_designs) first = design(&request);
    g_autofree char *csv = tp_design_csv(first->designs);
    g_autofree char *saved = test_scratch_file("parts.csv", csv);

    assert_contains(csv,
                    ",16,30000.25,480004,768,\"quote\",\"'-1\",\"'=cmd|'x'!A1;'@SUM(1), \"\"Ltd\"\"\"\r\n");
    request.prices = saved;
    g_autoptr(tp_designs) again = design(&request);
    g_assert_cmpfloat(again->designs->cost, ==, first->designs->cost);
    g_assert_cmpfloat(again->designs->estimated, ==, first->designs->estimated);
}

static void test_amounts(void)
{
    g_assert_cmpstr(tp_format_usd(0.04123).text, ==, "$0.0412");
    g_assert_cmpstr(tp_format_usd(27282).text, ==, "$27,282");
    g_assert_cmpstr(tp_format_usd(999999.6).text, ==, "$1.00M");
    g_assert_cmpstr(tp_format_count(999.7e6).text, ==, "1.00B");
    g_assert_cmpstr(tp_format_count(1005).text, ==, "1,005");
    g_assert_cmpstr(tp_format_watts(1750).text, ==, "1.75 kW");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/design/published-fabrics", test_published_fabrics);
    g_test_add_func("/design/any-fabric-adds-up", test_any_fabric_adds_up);
    g_test_add_func("/design/against-exhaustive-search", test_against_exhaustive_search);
    g_test_add_func("/design/xml-predicts-the-same", test_xml_predicts_the_same);
    g_test_add_func("/design/miniatures-lose-little", test_miniatures_lose_little);
    g_test_add_func("/design/context-of-the-best", test_context_of_the_best);
    g_test_add_func("/design/bridges", test_bridges_pay_only_where_communication_shows);
    g_test_add_func("/design/cost-of-work", test_cost_of_work);
    g_test_add_func("/design/racks", test_racks);
    g_test_add_func("/design/the-limit-that-binds", test_the_limit_that_binds);
    g_test_add_func("/design/size-and-racks-bind", test_size_and_racks_bind);
    g_test_add_func("/design/token-limit-against-brute-force", test_token_limit_against_brute_force);
    g_test_add_func("/design/nothing-shown-beats-the-best", test_nothing_shown_beats_the_best);
    g_test_add_func("/design/counts-near-the-best-are-finer", test_counts_near_the_best_are_finer);
    g_test_add_func("/design/a-target-finds-what-a-budget-does", test_a_target_finds_what_a_budget_does);
    g_test_add_func("/design/workstations-serve-side-by-side", test_workstations_serve_side_by_side);
    g_test_add_func("/design/unpriced-is-never-free", test_unpriced_is_never_free);
    g_test_add_func("/design/unpriced-nodes-get-no-luxuries", test_unpriced_nodes_get_no_luxuries);
    g_test_add_func("/design/edits-change-every-node", test_edits_change_every_node);
    g_test_add_func("/design/devices", test_devices_work_and_whole_nodes_are_bought);
    g_test_add_func("/design/copper-stays-in-its-rack", test_copper_stays_in_its_rack);
    g_test_add_func("/design/bond", test_a_bond_is_cabled_port_by_port);
    g_test_add_func("/design/csv", test_csv);
    g_test_add_func("/design/amounts", test_amounts);
    return g_test_run();
}
