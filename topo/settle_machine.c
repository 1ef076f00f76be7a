/* Fills in each machine: its GPUs, NICs, PCIe links and CPUs. */
#include "topo/copies.h"
#include "topo/error.h"
#include "topo/guess.h"
#include "topo/nvlinks.h"
#include "topo/rails.h"
#include "topo/settle.h"

enum { GRACE_CORES = 72, POWER_LINKS = 6 };

/* The options that concern each machine, parsed. */
typedef struct {
    const tp_gpu_model *gpu;
    const char *gpu_family; /* in its place */
    const tp_cpu *cpu;
    tp_pcie pcie;
    tp_tristate p2p;
    double nic_rate;
} overrides;

static bool parse_gpu(const tp_catalog *catalog, const char *name, overrides *given, tp_error *error)
{
    if (tp_names_gpu_family(catalog, name)) {
        given->gpu_family = name;
        return true;
    }

    g_autofree char *first_word = g_strndup(name, strcspn(name, " "));
    given->gpu = tp_catalog_gpu(catalog, name, error);
    if (!given->gpu && tp_names_gpu_family(catalog, first_word))
        tp_fail(error,
                "'%.60s' is not the name of one model; give %s alone for the links to decide, or one of "
                "'topoplan list gpus'",
                name, first_word);
    return given->gpu;
}

static bool parse_overrides(const tp_catalog *catalog, const tp_system_options *options, overrides *given,
                            tp_error *error)
{
    *given = (overrides){.p2p = options->p2p, .nic_rate = options->nic_rate};

    if (options->gpu && !parse_gpu(catalog, options->gpu, given, error))
        return tp_fail_within(error, "--gpu");

    given->cpu = options->cpu ? tp_catalog_cpu(catalog, options->cpu, error) : NULL;
    if (options->cpu && !given->cpu)
        return tp_fail_within(error, "--cpu");

    if (!options->pcie)
        return true;
    g_autofree char *link = g_strconcat(g_ascii_isdigit(*options->pcie) ? "gen" : "", options->pcie, NULL);
    return tp_parse_pcie(link, &given->pcie) ||
           tp_fail(error,
                   "--pcie: '%.40s' is not a PCIe link; give a generation from 1 to %d, as in 4 or gen4x8",
                   options->pcie, TP_NEWEST_PCIE);
}

/* Grace alone numbers a socket's CPUs in one run of 72, or has the memory of GPUs this widely linked as NUMA
 * nodes. */
static bool looks_like_grace(const tp_machine *machine)
{
    if (machine->coherent && tp_nvlinks_of(machine, 0) > POWER_LINKS)
        return true;
    for (int number = 0; number < tp_machine_count(machine, TP_NUMA); number++) {
        const tp_part *numa = tp_machine_part(machine, tp_machine_index(machine, TP_NUMA, number));
        guint first =
            numa->cpus ? (guint)g_ascii_strtoull(numa->cpus, NULL, 10) / GRACE_CORES * GRACE_CORES : 0;
        g_autofree char *run = g_strdup_printf("%u-%u", first, first + GRACE_CORES - 1);
        if (g_strcmp0(numa->cpus, run) != 0)
            return false;
    }
    return tp_machine_count(machine, TP_NUMA) > 1 && machine->nvlinks->len > 0;
}

static void set_cpu(const tp_facts *facts, tp_machine *machine, const char *slug, tp_origin origin)
{
    tp_error unused;

    if (machine->cpu)
        return;
    machine->cpu = tp_catalog_cpu(facts->catalog, slug, &unused);
    machine->cpu_origin = origin;
}

static void settle_gpus(tp_facts *facts, tp_machine *machine, const tp_gpu_model *given)
{
    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++) {
        tp_part *part = tp_machine_gpu(machine, gpu);

        /* Some renamed parts report another card's id: links that the model cannot have prove it wrong. */
        if (part->model && !part->model->link && tp_nvlinks_of(machine, gpu) && part->model_origin < TP_GIVEN)
            part->model = NULL;

        if (given) {
            part->model = given;
            part->model_origin = TP_GIVEN;
        } else if (!part->model) {
            part->model = tp_guess_gpu(facts, machine, gpu);
            part->model_origin = TP_ASSUMED;
        }
    }
}

static bool has_nvlink_to_cpu(const tp_machine *machine)
{
    for (guint i = 0; i < machine->nvlinks->len; i++)
        if (tp_machine_bundle(machine, i)->end == TP_TO_CPU)
            return true;
    return false;
}

static void settle_cpu(const tp_facts *facts, tp_machine *machine)
{
    const tp_part *gpu = tp_machine_gpu(machine, 0);

    if (gpu->model->c2c_rate > 0)
        set_cpu(facts, machine, "arm", MIN(gpu->model_origin, TP_INFERRED));
    if (has_nvlink_to_cpu(machine))
        set_cpu(facts, machine, "power", TP_INFERRED);
    /* Servers of PCIe 3's time were nearly all Intel's; GPU hosts since have more often been AMD's. */
    set_cpu(facts, machine, gpu->pcie.generation > TP_OLDEST_HOST ? "amd" : "intel", TP_ASSUMED);
}

/* A link that nothing describes is taken to be as good as the GPUs' own. Options leave no GPU
 * with a better link than its model has. */
static void settle_pcie(tp_machine *machine, tp_pcie given)
{
    int newest = 0;
    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++) {
        const tp_part *part = tp_machine_gpu(machine, gpu);
        bool dates_host = part->pcie.generation >= TP_OLDEST_HOST && part->model->c2c_rate == 0;
        newest = MAX(newest, dates_host ? part->pcie.generation : part->model->pcie.generation);
    }

    for (guint index = 0; index < machine->parts->len; index++) {
        tp_part *part = tp_machine_part(machine, (int)index);
        if (part->kind < TP_PCIE_SWITCH)
            continue;

        tp_pcie best = part->model ? part->model->pcie : (tp_pcie){newest, TP_FULL_WIDTH};
        if (given.generation) {
            part->pcie.generation = given.generation;
            part->pcie_origin = TP_GIVEN;
            part->capable = (tp_pcie){0};
        }
        if (given.lanes && part->kind == TP_GPU)
            part->pcie.lanes = given.lanes;
        if (!part->pcie.generation) {
            part->pcie.generation = best.generation;
            part->pcie_origin = TP_ASSUMED;
        }
        if (!part->pcie.lanes)
            part->pcie.lanes = best.lanes;
        if (part->model_origin == TP_GIVEN || (part->model_origin > TP_ASSUMED && given.generation))
            part->pcie =
                (tp_pcie){MIN(part->pcie.generation, best.generation), MIN(part->pcie.lanes, best.lanes)};
    }
}

static void settle_nics(tp_facts *facts, tp_machine *machine, double given_rate)
{
    if (given_rate > 0 && tp_machine_count(machine, TP_NIC) == 0) {
        int numa = tp_machine_ancestor(machine, tp_machine_index(machine, TP_GPU, 0), TP_NUMA);
        tp_machine_add(machine, TP_NIC, tp_machine_add(machine, TP_HOST_BRIDGE, numa));
        tp_facts_note(facts, "The input shows no NIC, so each node is given one, on the CPU of GPU 0.");
    }

    /* The given rate hides what told the other NICs apart, so they are marked for a design or an export. */
    tp_assign_rails(machine);
    for (int nic = 0; given_rate > 0 && nic < tp_machine_count(machine, TP_NIC); nic++) {
        tp_part *part = tp_machine_nic(machine, nic);
        part->idle = part->rail < 0;
        if (part->rail >= 0 || part->rate == 0) {
            part->rate = given_rate;
            part->rate_origin = MAX(part->rate_origin, TP_GIVEN);
        }
    }
}

static void override_p2p(tp_machine *machine, tp_tristate given)
{
    machine->p2p = given;
    for (int gpu = 0; gpu < tp_machine_count(machine, TP_GPU); gpu++)
        tp_machine_gpu(machine, gpu)->p2p_allowed = tp_machine_gpu(machine, gpu)->p2p_denied = 0;
}

static const tp_gpu_model *given_gpu(tp_facts *facts, const tp_machine *machine, const overrides *given)
{
    if (!given->gpu_family)
        return given->gpu;

    const tp_gpu_model *model = tp_guess_in_family(facts, machine, given->gpu_family);
    if (model != tp_machine_gpu(machine, 0)->model)
        tp_facts_note(facts,
                      "--gpu %s is taken as %s, the first of that family to fit the links; 'topoplan list "
                      "gpus' has the others.",
                      given->gpu_family, model->slug);
    return model;
}

static void settle_machine(tp_facts *facts, tp_machine *machine, const overrides *given)
{
    if (given->cpu) {
        machine->cpu = given->cpu;
        machine->cpu_origin = TP_GIVEN;
    }
    if (given->p2p)
        override_p2p(machine, given->p2p);
    if (looks_like_grace(machine))
        set_cpu(facts, machine, "arm", TP_INFERRED);

    const tp_part *first = tp_machine_gpu(machine, 0);
    const tp_gpu_model *stated = first->model_origin > TP_ASSUMED ? first->model : NULL;
    const tp_gpu_model *gpu = given_gpu(facts, machine, given);
    settle_gpus(facts, machine, gpu);
    tp_settle_nvlinks(facts, machine, gpu ? stated : first->model);
    settle_nics(facts, machine, given->nic_rate);
    settle_pcie(machine, given->pcie);
    settle_cpu(facts, machine);

    /* Copies say nothing of hardware that an option has put in place of what they ran on. */
    if (given->pcie.generation || given->p2p || (gpu && stated && gpu != stated))
        g_array_set_size(machine->copies, 0);
    tp_find_shortfalls(facts->catalog, machine);
}

bool tp_settle_machines(tp_facts *facts, const tp_system_options *options, tp_error *error)
{
    overrides given;

    if (!parse_overrides(facts->catalog, options, &given, error))
        return false;
    for (guint i = 0; i < facts->machines->len; i++)
        settle_machine(facts, facts->machines->pdata[i], &given);
    return true;
}
