/* The diagram, read back as XML: its loads against closed forms, and what it must show of any cluster. */
#include "collectives/diagram.h"
#include "tests/support/random_cluster.h"

#include <libxml/parser.h>
#include <libxml/xpathInternals.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

/* Takes the text, which must be well-formed. */
static xmlDoc *parse(char *svg)
{
    g_assert_nonnull(svg);
    xmlDoc *document = xmlReadMemory(svg, (int)strlen(svg), "diagram.svg", NULL, XML_PARSE_NONET);

    g_assert_nonnull(document);
    g_free(svg);
    return document;
}

static xmlDoc *diagram_of(const test_setup *setup, tp_collective collective, const char *algorithm)
{
    g_autoptr(test_system) system = test_system_new(setup);
    tp_error error;

    return parse(tp_job_diagram(system->job, collective, algorithm, TEST_BYTES, &error));
}

/* The texts that an XPath selects, each followed by '|'. */
static char *texts_at(xmlDoc *document, const char *path)
{
    xmlXPathContext *context = xmlXPathNewContext(document);
    GString *texts = g_string_new(NULL);

    xmlXPathRegisterNs(context, BAD_CAST "s", BAD_CAST "http://www.w3.org/2000/svg");
    xmlXPathObject *found = xmlXPathEvalExpression(BAD_CAST path, context);
    for (int i = 0; i < xmlXPathNodeSetGetLength(found->nodesetval); i++) {
        xmlChar *text = xmlNodeGetContent(found->nodesetval->nodeTab[i]);
        g_string_append_printf(texts, "%s|", (char *)text);
        xmlFree(text);
    }
    xmlXPathFreeObject(found);
    xmlXPathFreeContext(context);
    return g_string_free(texts, false);
}

static int count_of(xmlDoc *document, const char *path)
{
    g_autofree char *texts = texts_at(document, path);
    int count = 0;

    for (const char *at = texts; *at; at++)
        count += *at == '|';
    return count;
}

static void assert_texts(xmlDoc *document, const char *path, const char *wanted)
{
    g_autofree char *texts = texts_at(document, path);

    g_assert_cmpstr(texts, ==, wanted);
}

static void assert_shows(xmlDoc *document, const char *part)
{
    g_autofree char *texts = texts_at(document, "//s:text");

    assert_contains(texts, part);
}

#define TAG(address) "//s:g[s:title='" address "']/s:text"
#define HOT_LINKS "//s:g[s:rect/@class='tag hot-tag']/s:title"
#define WEAK_LINKS "//s:g[s:rect/@class='tag weak-tag']/s:title"

/* A ring passes the same data over every GPU's links, so with half of one GPU's gone the others idle half the
 * time. */
static void test_node_loads(void)
{
    g_autoptr(xmlDoc) healthy = diagram_of(IDEAL("preset:dgx-h100"), TP_ALLREDUCE, "ring");
    g_autoptr(xmlDoc) halved =
        diagram_of(IDEAL("preset:dgx-h100", .edits = "gpu5:nvlink=9"), TP_ALLREDUCE, "ring");

    assert_texts(healthy, TAG("gpu3:nvlink"), "450 GB/s|100%|");
    assert_texts(healthy, TAG("gpu3:pcie"), "Gen5 x16|");
    g_assert_cmpint(count_of(healthy, HOT_LINKS), ==, 8);
    assert_texts(halved, TAG("gpu3:nvlink"), "450 GB/s|50%|");
    assert_texts(halved, TAG("gpu5:nvlink"), "225 GB/s|100%|");
    assert_texts(halved, HOT_LINKS, "gpu5:nvlink|");
}

/* One GPU a node, and 16 nodes under each of 4 leaves with 4 uplinks. Of the 63 shares that a NIC sends in an
 * AllToAll, 48 leave its leaf, so an uplink carries 4 * 48 and a NIC is busy 63 / 192 of the time. */
static void test_fabric_loads(void)
{
    g_autoptr(xmlDoc) diagram = diagram_of(
        IDEAL("<node-type><cpu><pcie-switch><gpu model='h100-pcie'/><nic speed='100'/></pcie-switch>"
              "</cpu></node-type><nodes count='64'/>"
              "<fabric net='ib' nodes-per-leaf='16' oversubscription='4'/>"),
        TP_ALLTOALL, NULL);

    assert_texts(diagram, "//s:text[contains(@class, 'on-hot')]", "4 leaves: 400 Gb/s each, 100% busy|");
    assert_shows(diagram, "|64 nodes: 100 Gb/s each, 33% busy|");
}

/* The hybrid cube mesh has 8 double links and 8 single ones. */
static void test_mesh(void)
{
    g_autoptr(xmlDoc) healthy = diagram_of(IDEAL("preset:dgx1-v100"), TP_ALLREDUCE, "ring");
    g_autoptr(xmlDoc) broken =
        diagram_of(IDEAL("preset:dgx1-v100", .edits = "gpu2-gpu3:nvlink=off"), TP_ALLREDUCE, "ring");
    const char *chords = "//s:path[@class='link nvlink' and contains(@d, 'L')]";

    assert_shows(healthy, "|8 pairs: 2 links, 50 GB/s, 100% busy|");
    assert_shows(healthy, "|8 pairs: 1 link, 25 GB/s, 100% busy|");
    g_assert_cmpint(count_of(healthy, chords), ==, 16);
    g_assert_cmpint(count_of(broken, chords), ==, 15);
    assert_shows(broken, "|GPUs 2 and 3: 0 of 2 links, off|");
}

static int one_narrow_pair(int a, int b)
{
    return a + b == 2 ? 2 : 4;
}

static int half_a_cube(int a, int b)
{
    return a + b >= 3 && a + b <= 4 ? 2 : 1;
}

/* A matrix shows no link as down, but a board's pairs are alike. Those of half a cube mesh are not. */
static void test_narrow_pair(void)
{
    g_autofree char *matrix = test_matrix_of(4, one_narrow_pair);
    g_autofree char *half = test_matrix_of(4, half_a_cube);
    g_autoptr(xmlDoc) board = diagram_of(SETUP(matrix), TP_ALLREDUCE, NULL);
    g_autoptr(xmlDoc) cube = diagram_of(SETUP(half), TP_ALLREDUCE, NULL);
    const char *amber_chords = "//s:path[@class='link weak-glow' and contains(@d, 'L')]";

    g_assert_cmpint(count_of(board, amber_chords), ==, 1);
    g_assert_cmpint(count_of(cube, amber_chords), ==, 0);
}

static void test_odd_nodes(void)
{
    g_autoptr(xmlDoc) diagram =
        diagram_of(SETUP("preset:dgx-h100", .system = {.nodes = 16384, .switch_ports = 128},
                         .edits = "node[1-3]/nic0:net=off node[4-6]/nic1:net=off node[7-9]/nic2:pcie=gen5x8 "
                                  "node[10-11]/nic3:net=off node9000/gpu6:pcie=gen3x1"),
                   TP_ALLREDUCE, "ring");

    assert_shows(diagram, "|16372 nodes: ");
    assert_shows(diagram, "|node9000|");
    assert_shows(diagram, "|Further kinds of node, not drawn: 2.|");
    assert_texts(diagram, HOT_LINKS, "gpu6:pcie|");
    g_assert_cmpint(count_of(diagram, "//s:rect[@class='cell kind3']"), ==, 2); /* the node and its swatch */
    g_assert_cmpint(count_of(diagram, "//s:rect/@x | //s:path/@d"), <, 5000);
}

static void test_marks(void)
{
    g_autoptr(xmlDoc) narrow =
        diagram_of(SETUP("preset:dgx-h100", .edits = "gpu2:pcie=x8", .devices = "0-5"), TP_ALLREDUCE, NULL);
    g_autofree char *matrix = test_uniform_matrix(2, 0);
    g_autoptr(xmlDoc) guessed = diagram_of(SETUP(matrix), TP_ALLREDUCE, NULL);

    assert_texts(narrow, WEAK_LINKS, "gpu2:pcie|");
    assert_texts(narrow, "//s:rect[@class='box unused']/following-sibling::s:text[1]", "GPU 6|GPU 7|");
    assert_texts(narrow, TAG("gpu0:pcie") "[contains(@class, 'assumed')]", "");
    g_assert_cmpint(count_of(guessed, TAG("gpu0:pcie") "[contains(@class, 'assumed')]"), ==, 1);
    assert_shows(guessed, "(assumed)");
}

/* Whatever the cluster, the bottleneck is marked, no link is busy more than all the time, and on ideal wires
 * the bottleneck of a ring is busy just that. */
static void test_random_clusters(void)
{
    for (guint32 seed = 0; seed < 60; seed++) {
        g_autoptr(test_system) system = test_random_system(seed, true);
        tp_error error;
        if (tp_job_gpus(system->job) < 2)
            continue;

        g_autoptr(xmlDoc) diagram =
            parse(tp_job_diagram(system->job, TP_ALLREDUCE, "ring", TEST_BYTES, &error));
        g_autofree char *marked = texts_at(diagram, "//s:text[contains(@class, 'on-hot')]");
        assert_contains(marked, "100%");
        assert_texts(diagram, "//s:text[number(substring-before(., '%')) > 100]", "");
    }
}

static void test_export(void)
{
    tp_listing *presets = tp_list_presets();
    tp_error error;

    for (const tp_listing *preset = presets; preset->name; preset++) {
        g_autofree char *source = g_strconcat("preset:", preset->name, NULL);
        g_autoptr(test_system) system = test_system_new(SETUP(source));
        g_autoptr(xmlDoc) diagram = parse(tp_cluster_export(system->cluster, "svg", NULL, &error));
        assert_shows(diagram, "|GPU");
        assert_texts(diagram, "//s:text[contains(., '%')]", "");
        assert_texts(diagram, WEAK_LINKS, "");
    }
    tp_listings_free(presets);
}

/* Names from other readers than XML's may hold bytes that XML cannot. */
static void test_hostile_names(void)
{
    g_autoptr(test_system) system = test_system_new(SETUP("<nodes names='a' type='preset:dgx-a100'/>"
                                                          "<nodes names='b' type='preset:dgx-h100'/>"));
    char **names = (char **)system->cluster->facts->node_names->pdata;
    tp_error error;

    g_free(names[0]);
    names[0] = g_strdup("</text><x/>&\001\377\357\277\277");
    g_autoptr(xmlDoc) diagram = parse(tp_job_diagram(system->job, TP_ALLREDUCE, NULL, TEST_BYTES, &error));
    assert_shows(diagram, "</text><x/>&?");
    assert_texts(diagram, "//s:x", "");
}

static char *note_on_nodes(const test_setup *setup)
{
    g_autoptr(xmlDoc) diagram = diagram_of(setup, TP_ALLREDUCE, "ring");

    return texts_at(diagram, "//s:text[contains(., ' nodes, ')]");
}

/* A band has 32 frames. Of 33 groups of 48 nodes, two share one, which has only 64 squares. */
static void test_note_on_nodes(void)
{
    g_autofree char *racks = note_on_nodes(SETUP("preset:gb200-nvl72", {.nodes = 32 * 18}));
    g_autofree char *more_racks = note_on_nodes(SETUP("preset:gb200-nvl72", {.nodes = 64 * 18}));
    g_autofree char *uneven = note_on_nodes(SETUP("preset:dgx-h100", {.nodes = 33 * 48, .switch_ports = 96}));

    g_assert_cmpstr(racks, ==, "576 nodes, framed by NVLink domain|");
    g_assert_cmpstr(more_racks, ==, "1152 nodes, a square each|");
    g_assert_cmpstr(uneven, ==, "1584 nodes, up to 2 in a square|");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/diagram/node-loads", test_node_loads);
    g_test_add_func("/diagram/fabric-loads", test_fabric_loads);
    g_test_add_func("/diagram/mesh", test_mesh);
    g_test_add_func("/diagram/narrow-pair", test_narrow_pair);
    g_test_add_func("/diagram/odd-nodes", test_odd_nodes);
    g_test_add_func("/diagram/marks", test_marks);
    g_test_add_func("/diagram/random-clusters", test_random_clusters);
    g_test_add_func("/diagram/note-on-nodes", test_note_on_nodes);
    g_test_add_func("/diagram/export", test_export);
    g_test_add_func("/diagram/hostile-names", test_hostile_names);
    return g_test_run();
}
