/* What is exported reads back as the same system, and names in it stay text. */
#include "tests/support/random_cluster.h"

#include "topo/nvlinks.h"
#include "topo/rails.h"
#include "topo/write/write.h"

#include <libxml/xpath.h>

#define HOSTILE "<nodes names='a&quot;\\];x--y&lt;b&gt;&amp;lt;\\\\,c' type='preset:dgx-h100'/>"

static char *exported(const test_system *system, const char *format)
{
    tp_error error;
    char *text = tp_cluster_export(system->cluster, format, NULL, &error);

    if (!text)
        g_error("%s", error.message);
    return text;
}

static void assert_same_wires(const tp_cluster *a, const tp_cluster *b)
{
    g_assert_cmpint(a->link_count, ==, b->link_count);
    for (int link = 0; link < a->link_count; link += 2) {
        g_autofree char *first = tp_cluster_link_address(a, link);
        g_autofree char *second = tp_cluster_link_address(b, link);
        g_assert_cmpstr(first, ==, second);
        g_assert_cmpfloat_with_epsilon(tp_cluster_wire(a, link).rate, tp_cluster_wire(b, link).rate, 1);
    }
}

static void assert_xml_reads_back(const test_system *system)
{
    g_autofree char *xml = exported(system, "xml");
    tp_error error;
    g_autoptr(tp_cluster) again = tp_cluster_parse(test_catalog(), "again.xml", xml, NULL, &error);

    if (!again)
        g_error("%s\nin:\n%s", error.message, xml);
    assert_same_wires(system->cluster, again);
}

static void test_xml(void)
{
    g_autoptr(test_system) hostile = test_system_new(SETUP(HOSTILE));

    assert_xml_reads_back(hostile);
    for (guint32 seed = 0; seed < 20; seed++) {
        g_autoptr(test_system) system = test_random_system(seed, false);
        assert_xml_reads_back(system);
    }
}

static void test_matrix(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP("preset:dgx1-v100", .edits = "gpu0-gpu3:nvlink=1"));
    g_autofree char *matrix = exported(system, "topo-m");

    assert_near(test_allreduce(IDEAL(matrix)),
                test_allreduce(IDEAL("preset:dgx1-v100", .edits = "gpu0-gpu3:nvlink=1")), 1e-9);
}

static void test_dot(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP(HOSTILE));
    g_autofree char *dot = exported(system, "dot");
    g_auto(GStrv) lines = g_strsplit(dot, "\n", -1);
    g_autoptr(GRegex) statement = g_regex_new(
        "^  v\\d+( -- v\\d+)? \\[label=\"([^\"\\\\]|\\\\.)*\"(, \\w+=(\\w+|\"#\\w+\"))*\\];$", 0, 0, NULL);

    assert_contains(dot, "a\\\"];x--y<b>&amp;lt;\\\\/gpu0");
    for (char **line = lines + 3; !g_str_equal(*line, "}"); line++)
        g_assert_true(g_regex_match(statement, *line, 0, NULL));
}

static double count_of(xmlDoc *document, const char *expression)
{
    xmlXPathContext *context = xmlXPathNewContext(document);
    xmlXPathObject *result = xmlXPathEval((const xmlChar *)expression, context);
    double count = result->floatval;

    xmlXPathFreeObject(result);
    xmlXPathFreeContext(context);
    return count;
}

static void test_graphml(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP(HOSTILE));
    g_autofree char *text = exported(system, "graphml");
    xmlDoc *document = xmlReadDoc((const xmlChar *)text, NULL, NULL, XML_PARSE_NONET);

    g_assert_nonnull(document);
    g_assert_cmpfloat(count_of(document, "count(//*[local-name()='node']/*[.='gpu'])"), ==, 16);
    g_assert_cmpfloat(count_of(document, "count(//*[local-name()='edge']/*[.='nvlink'])"), ==, 16);
    g_assert_cmpfloat(count_of(document, "count(//*[.='a\"];x--y<b>&lt;\\/gpu0'])"), ==, 1);
    xmlFreeDoc(document);
}

static tp_cluster *job_read_back(const test_setup *setup)
{
    g_autoptr(test_system) system = test_system_new(setup);
    tp_error error;
    g_autofree char *xml = tp_job_export(system->job, "xml", NULL, &error);
    tp_cluster *again = xml ? tp_cluster_parse(test_catalog(), "again.xml", xml, NULL, &error) : NULL;

    if (!again)
        g_error("%s", error.message);
    return again;
}

/* A matrix of some GPUs has the rows and columns that they had in the whole. */
static void assert_same_cells(const tp_machine *whole, guint64 gpus, const tp_machine *cut)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(int));
    int all = tp_machine_count(whole, TP_GPU);

    for (int row = 0; row < all + tp_machine_count(whole, TP_NIC); row++)
        if (row >= all || gpus & tp_gpu_bit(row))
            g_array_append_vals(rows, &(int){tp_machine_device(whole, row)}, 1);
    g_assert_cmpint(tp_machine_count(cut, TP_GPU) + tp_machine_count(cut, TP_NIC), ==, rows->len);
    for (int a = 0; a < (int)rows->len; a++) {
        for (int b = 0; b < a; b++) {
            g_autofree char *was =
                tp_matrix_cell(whole, g_array_index(rows, int, a), g_array_index(rows, int, b));
            g_autofree char *is = tp_matrix_cell(cut, tp_machine_device(cut, a), tp_machine_device(cut, b));
            g_assert_cmpstr(is, ==, was);
        }
    }
}

/* Beside virtual functions; beside a port for storage; and in a crowd of real NICs. */
static void test_given_rate_keeps_the_rails(void)
{
    static const struct {
        const char *nics;
        int rails;
    } nodes[] = {{"<nic count='8'/>", 1},
                 {"<nic speed='400'/><nic speed='100' count='2'/>", 1},
                 {"<nic speed='400' count='8'/>", 8}};

    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++) {
        g_autofree char *xml = g_strdup_printf(
            "<node-type><cpu><pcie-switch><gpu/>%s</pcie-switch></cpu></node-type>", nodes[i].nics);
        g_autoptr(tp_cluster) again = job_read_back(SETUP(xml, {.nodes = 2, .nic_rate = 25 * TEST_GBPS}));

        g_assert_cmpint(tp_rail_count(tp_facts_machine_of(again->facts, 0)), ==, nodes[i].rails);
    }
}

static void test_some_gpus(void)
{
    static const char *const inputs[] = {"preset:dgx1-v100", "preset:dgx-a100", "preset:pcie8-bridged",
                                         "preset:aws-p5", "preset:pcie8-direct"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (size_t i = 0; i < 8 * G_N_ELEMENTS(inputs); i++) {
        guint64 gpus = g_rand_int_range(random, 1, 255);
        g_autofree char *devices = tp_format_gpus(gpus);
        const test_setup *setup =
            SETUP(inputs[i / 8], .devices = devices, .edits = "gpu5:pcie=x4 cpu0:memory=7GB/s");
        g_autoptr(test_system) system = test_system_new(setup);
        g_autoptr(tp_cluster) again = job_read_back(setup);
        const tp_machine *cut = tp_facts_machine_of(again->facts, 0);

        assert_same_cells(tp_facts_machine_of(system->cluster->facts, 0), gpus, cut);
        assert_near(cut->memory_rate, 7e9, 1e-9);
        if (gpus & tp_gpu_bit(5))
            g_assert_cmpint(tp_machine_gpu(cut, tp_count_gpus(gpus & tp_first_gpus(5)))->pcie.lanes, ==, 4);
    }
}

static void test_some_gpus_of_racks(void)
{
    g_autoptr(tp_cluster) again = job_read_back(SETUP("preset:gb200-nvl72", {.nodes = 36}, .devices = "2,3"));

    g_assert_cmpint(again->first_gpu[again->node_count], ==, 72);
    g_assert_cmpint(tp_cluster_domain(again, 17), ==, 0);
    g_assert_cmpint(tp_cluster_domain(again, 18), ==, 1);
}

static void test_uneven_part_of_racks(void)
{
    g_autoptr(test_system) system =
        test_system_new(SETUP("preset:gb200-nvl72", {.nodes = 4, .nvlink_domain = 8}));
    const guint64 gpus[] = {0x1, 0xf, 0xf, 0xf};
    tp_error error;
    g_autofree char *blocks = tp_export_gpus(system->cluster, gpus, "slurm-block", NULL, &error);

    assert_contains(blocks, "Nodes=tray[01-02]\nBlockName=nvl1 Nodes=tray[03-04]\n");
    g_assert_null(tp_export_gpus(system->cluster, gpus, "xml", NULL, &error));
    assert_contains(error.message, "cannot say where");
}

static void test_measurements_are_not_lost(void)
{
    static const char measured[] =
        "<node-type><cpu><gpu model='a100-sxm' count='4'/></cpu><nvlink links='4'/>"
        "<copy gpu='1' peer='2' speed='17GB/s'/></node-type>";
    g_autoptr(tp_cluster) again = job_read_back(SETUP(measured, .devices = "1,2"));
    g_autoptr(test_system) edited =
        test_system_new(SETUP(measured, .devices = "1,2", .edits = "gpu1:pcie=x8"));
    tp_error error;

    assert_near(tp_cluster_wire(again, 0).rate, 17e9 / 0.85, 1e-9);
    g_assert_null(tp_job_export(edited->job, "xml", NULL, &error));
    assert_contains(error.message, "measured as slow");
}

static void test_some_nodes(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP("preset:superpod-h100"));
    guint64 gpus[127] = {[1] = 0xff, [40] = 0x3};
    tp_error error;
    g_autofree char *tree = tp_export_gpus(system->cluster, gpus, "slurm-tree", NULL, &error);

    assert_contains(tree, "SwitchName=leaf0 Nodes=dgx002\nSwitchName=leaf8 Nodes=dgx041\n");
    g_assert_null(tp_export_gpus(system->cluster, gpus, "xml", NULL, &error));
    assert_contains(error.message, "cannot say where");
    gpus[40] = 0x6;
    g_assert_null(tp_export_gpus(system->cluster, gpus, "gres", NULL, &error));
    assert_contains(error.message, "device files");
}

static void test_one_host_as_xml(void)
{
    g_autoptr(tp_cluster) again =
        job_read_back(SETUP("preset:superpod-h100", {.hosts = "dgx040"}, "dgx[039-040]/gpu1:nvlink=17"));

    g_assert_cmpint(again->node_count, ==, 1);
    g_assert_cmpint(tp_working_nvlinks(tp_facts_machine_of(again->facts, 0), 1), ==, 17);
}

static void test_neighbours_as_xml(void)
{
    const test_setup *setup = SETUP("preset:superpod-h100", {.hosts = "dgx[099,097,120]"});
    g_autoptr(tp_cluster) again = job_read_back(setup);

    g_assert_cmpint(again->node_count, ==, 3);
    g_assert_cmpstr(again->facts->node_names->pdata[0], ==, "dgx099");
    g_assert_cmpint(again->fabric->leaf_count, ==, 8);
}

static void test_refusals(void)
{
    g_autoptr(test_system) mixed =
        test_system_new(SETUP("preset:dgx-h100", {.nodes = 2}, "node1/gpu0:nvlink=2"));
    g_autoptr(test_system) part = test_system_new(SETUP("preset:superpod-h100", {.hosts = "dgx[040,002]"}));
    g_autoptr(test_system) huge = test_system_new(SETUP("preset:dgx-h100", {.nodes = 100000}));
    tp_error error;

    g_assert_null(tp_cluster_export(mixed->cluster, "topo-m", NULL, &error));
    assert_contains(error.message, "--hosts");
    g_assert_null(tp_cluster_export(mixed->cluster, "dto", NULL, &error));
    assert_contains(error.message, "did you mean dot");
    g_assert_null(tp_cluster_export(part->cluster, "xml", NULL, &error));
    assert_contains(error.message, "cannot say where these nodes stand");
    g_assert_null(tp_cluster_export(huge->cluster, "dot", NULL, &error));
    assert_contains(error.message, "--hosts");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/exports/xml", test_xml);
    g_test_add_func("/exports/matrix", test_matrix);
    g_test_add_func("/exports/dot", test_dot);
    g_test_add_func("/exports/graphml", test_graphml);
    g_test_add_func("/exports/given-rate", test_given_rate_keeps_the_rails);
    g_test_add_func("/exports/some-gpus", test_some_gpus);
    g_test_add_func("/exports/some-gpus-of-racks", test_some_gpus_of_racks);
    g_test_add_func("/exports/uneven-part-of-racks", test_uneven_part_of_racks);
    g_test_add_func("/exports/measurements", test_measurements_are_not_lost);
    g_test_add_func("/exports/some-nodes", test_some_nodes);
    g_test_add_func("/exports/one-host-as-xml", test_one_host_as_xml);
    g_test_add_func("/exports/neighbours-as-xml", test_neighbours_as_xml);
    g_test_add_func("/exports/refusals", test_refusals);
    return g_test_run();
}
