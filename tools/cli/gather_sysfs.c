/* The PCI tree, link states and RDMA ports, which sysfs shows to any user. */
#include "tools/cli/gather.h"

#include <stdlib.h>
#include <string.h>

static char *attribute(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *value = NULL;

    return g_file_get_contents(path, &value, NULL, NULL) ? g_strstrip(g_strdelimit(value, ";\n", ' ')) : NULL;
}

static void append_attributes(GString *text, const char *folder, const char *const *names)
{
    for (; *names; names++) {
        g_autofree char *value = attribute(folder, *names);
        if (value && *value)
            g_string_append_printf(text, "; %s=%s", *names, value);
    }
}

/* The port that is active, or else the first. */
static void append_port(GString *text, const char *device)
{
    static const char *const names[] = {"state", "rate", "link_layer", NULL};
    g_autofree char *folder = g_build_filename(device, "infiniband", NULL);
    g_autoptr(GDir) adapters = g_dir_open(folder, 0, NULL);
    const char *adapter = adapters ? g_dir_read_name(adapters) : NULL;
    if (!adapter)
        return;

    g_autofree char *first = g_build_filename(folder, adapter, "ports", "1", NULL);
    g_autofree char *second = g_build_filename(folder, adapter, "ports", "2", NULL);
    g_autofree char *state = attribute(second, "state");
    g_string_append_printf(text, "; infiniband=%s", adapter);
    append_attributes(text, state && strstr(state, "ACTIVE") ? second : first, names);
}

/* A device's folder lies in that of the bridge above it, and is named by its address. */
static bool is_device(const char *folder)
{
    return g_pattern_match_simple("*/????*:??:??.?", folder) &&
           strlen(strrchr(folder, '/')) <= strlen("/00000000:00:00.0");
}

static void append_device(GString *text, const char *folder)
{
    static const char *const names[] = {
        "class",          "vendor",         "device", "numa_node", "current_link_speed", "current_link_width",
        "max_link_speed", "max_link_width", NULL};
    g_autofree char *above = g_path_get_dirname(folder);

    g_string_append_printf(text, "sysfs: %s", strrchr(folder, '/') + 1);
    if (is_device(above))
        g_string_append_printf(text, "; parent=%s", strrchr(above, '/') + 1);
    append_attributes(text, folder, names);
    append_port(text, folder);
    g_string_append_c(text, '\n');
}

static int by_path(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    return strcmp(a, b);
}

int append_pci_devices(GString *text)
{
    const char *root = g_getenv("TOPOPLAN_SYSFS");
    g_autofree char *bus = g_build_filename(root ? root : "/sys", "bus/pci/devices", NULL);
    g_autoptr(GDir) devices = g_dir_open(bus, 0, NULL);
    g_autoptr(GTree) wanted = g_tree_new_full(by_path, NULL, g_free, NULL);
    int gpus = 0;

    for (const char *address = NULL; devices && (address = g_dir_read_name(devices));) {
        g_autofree char *link = g_build_filename(bus, address, NULL);
        g_autofree char *class = attribute(link, "class");
        bool is_display = class && g_str_has_prefix(class, "0x03");
        bool is_network = class && g_str_has_prefix(class, "0x02");
        g_autofree char *folder = is_display || is_network ? realpath(link, NULL) : NULL;
        if (!folder)
            continue;

        g_autofree char *vendor = attribute(link, "vendor");
        gpus += is_display && g_strcmp0(vendor, "0x10de") == 0;
        for (; is_device(folder); *strrchr(folder, '/') = '\0')
            g_tree_insert(wanted, g_strdup(folder), NULL);
    }
    for (GTreeNode *node = g_tree_node_first(wanted); node; node = g_tree_node_next(node))
        append_device(text, g_tree_node_key(node));
    return gpus;
}
