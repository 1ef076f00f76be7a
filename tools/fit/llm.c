#include "tools/fit/llm.h"

#include "planners/fit.h"
#include "topo/sorting.h"

#include <math.h>
#include <stdio.h>

static tp_llm_estimate estimate_of(const llm_run *run, const tp_catalog *catalog)
{
    tp_llm_run settings = run->settings;

    settings.constants = tp_catalog_llm_constants(catalog);
    settings.compute = tp_compute_of(catalog, &settings.gpu);
    return tp_estimate_layout(&settings, run->groups, &settings.given);
}

static bool predict_step(const tp_catalog *catalog, const void *run, double *seconds)
{
    *seconds = estimate_of(run, catalog).step_seconds;
    return true;
}

/* Fits to all but one source's runs, and adds the constants to `overlay` if there is one. A family's runs are
 * dealt out among as many of the fitter's systems as it weighs. */
static tp_catalog *fit_without(const GPtrArray *runs, const char *source, GString *overlay)
{
    g_autoptr(GArray) experiments = g_array_new(false, false, sizeof(tp_experiment));
    g_autoptr(tp_catalog) start = tp_catalog_unfitted();

    for (guint i = 0; i < runs->len; i++) {
        const llm_run *run = runs->pdata[i];
        if (!run->weight || g_strcmp0(run->source, source) == 0)
            continue;
        g_autofree char *system = g_strdup_printf("%s %u", run->family, i % run->weight);
        tp_experiment experiment = {g_intern_string(system), 1, &run->seconds, predict_step, run, 0};
        g_array_append_val(experiments, experiment);
    }

    g_autoptr(tp_fit) fit = tp_fit_constants(start, tp_fitted_constants(start, tp_llm_kinds),
                                             (tp_experiment *)experiments->data, (int)experiments->len);
    g_autofree char *groups = tp_fit_overlay(fit);
    if (overlay)
        g_string_append(overlay, groups);
    return tp_fit_catalog(fit);
}

static double error_of(const llm_run *run, const tp_catalog *catalog)
{
    return estimate_of(run, catalog).step_seconds / run->seconds - 1;
}

static void print_family(const GPtrArray *runs, const char *family, const tp_catalog *fitted,
                         const tp_catalog *without)
{
    g_autoptr(GArray) errors = g_array_new(false, false, sizeof(double));
    double total = 0;
    double total_without = 0;
    double bias = 0;
    int fitting = 0;

    for (guint i = 0; i < runs->len; i++) {
        const llm_run *run = runs->pdata[i];
        if (!g_str_equal(run->family, family))
            continue;
        double error = fabs(error_of(run, fitted));
        tp_llm_estimate estimate = estimate_of(run, fitted);
        g_debug("%s: %+.1f%%, and %+.1f%% when left out; %.0f%% of the usable memory", run->name,
                100 * error_of(run, fitted), 100 * error_of(run, without),
                100 * estimate.memory / estimate.usable_memory);
        fitting += estimate.fits;
        g_array_append_val(errors, error);
        total += error;
        bias += error_of(run, fitted);
        total_without += fabs(error_of(run, without));
    }
    g_array_sort(errors, tp_compare_doubles);
    printf("| %s | %u | %+.0f%% | %.1f%% | %.1f%% | %.0f%% | %.1f%% | %d |\n", family, errors->len,
           100 * bias / errors->len, 100 * total / errors->len,
           100 * g_array_index(errors, double, errors->len / 2),
           100 * g_array_index(errors, double, errors->len - 1), 100 * total_without / errors->len, fitting);
}

bool fit_llm(const char *folder, const char *project, GError **error)
{
    g_autoptr(tp_catalog) built_in = tp_catalog_new();
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) runs = load_llm_runs(built_in, tables, folder, error);
    if (!runs)
        return false;

    g_autoptr(GString) overlay =
        g_string_new("# Written by topoplan-fit --llm from published runs: see docs/large-models.md.\n\n");
    g_autoptr(tp_catalog) fitted = fit_without(runs, NULL, overlay);
    g_autoptr(GHashTable) printed = g_hash_table_new(g_str_hash, g_str_equal);

    puts("| Family | Runs | Bias | Mean | Median | Worst | Mean, left out | Fit in memory "
         "|\n|---|--:|--:|--:|--:|--:|--:|--:|");
    for (guint i = 0; i < runs->len; i++) {
        const llm_run *run = runs->pdata[i];
        if (!g_hash_table_add(printed, (gpointer)run->family))
            continue;
        g_autoptr(tp_catalog) without = fit_without(runs, run->source, NULL);
        print_family(runs, run->family, fitted, without);
    }

    g_autofree char *path = g_build_filename(project, "fixtures", "catalog", "fitted-llm.ini", NULL);
    return g_file_set_contents(path, overlay->str, -1, error);
}
