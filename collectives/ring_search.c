/* One path grows hop by hop. Whatever a choice forces elsewhere is settled at once, which lays other paths
 * (the multi-path method): a point with just the hops left that it needs takes them, a point with two loses
 * its others, and no path closes early. */
#include "collectives/ring_search.h"

#include "topo/fabric.h"
#include "topo/nvlinks.h"

/* Many short searches find a ring sooner than a long one does. The choices are for each point. */
enum { ATTEMPTS = 32, CHOICES_AN_ATTEMPT = 4 };

typedef struct {
    guint64 open[TP_MAX_NODE_GPUS];    /* the hops that are neither taken nor dropped */
    guint8 needed[TP_MAX_NODE_GPUS];   /* how many more hops each point takes */
    guint8 taken[TP_MAX_NODE_GPUS][2]; /* where its hops lead */
    guint8 far_end[TP_MAX_NODE_GPUS];  /* of the path that ends at a point */
    guint64 unfinished;                /* the points that need a hop */
    guint64 unsettled;                 /* those that have lost one since they were last looked at */
    int hops_left;
    int head; /* of the path that grows */
} paths;

typedef struct {
    int size;
    int choices_left;
    guint64 draws; /* so far */
} search;

static void drop_hops(paths *laid, int point, guint64 peers)
{
    peers &= laid->open[point];
    laid->open[point] &= ~peers;
    laid->unsettled |= peers | tp_gpu_bit(point);
    for (; peers; peers &= peers - 1)
        laid->open[tp_lowest_gpu(peers)] &= ~tp_gpu_bit(point);
}

static void attach(paths *laid, int point, int peer)
{
    laid->taken[point][--laid->needed[point]] = (guint8)peer;
    if (!laid->needed[point])
        laid->unfinished &= ~tp_gpu_bit(point);
    drop_hops(laid, point, laid->needed[point] ? tp_gpu_bit(peer) : G_MAXUINT64);
}

static void take_hop(paths *laid, int a, int b)
{
    guint8 beyond_a = laid->far_end[a];
    guint8 beyond_b = laid->far_end[b];

    attach(laid, a, b);
    attach(laid, b, a);
    laid->far_end[beyond_a] = beyond_b;
    laid->far_end[beyond_b] = beyond_a;
    if (laid->head == a || laid->head == b)
        laid->head = laid->head == a ? beyond_b : beyond_a;
    if (--laid->hops_left > 1)
        drop_hops(laid, beyond_a, tp_gpu_bit(beyond_b));
}

/* Takes the hops that are forced. False when a point has too few left. */
static bool settle(paths *laid)
{
    while (laid->unsettled &= laid->unfinished) {
        int point = tp_lowest_gpu(laid->unsettled);
        int spare = tp_count_gpus(laid->open[point]) - laid->needed[point];

        laid->unsettled &= ~tp_gpu_bit(point);
        if (spare < 0)
            return false;
        if (spare == 0)
            take_hop(laid, point, tp_lowest_gpu(laid->open[point]));
    }
    return true;
}

/* The points off the growing path are to form one stretch of the ring. */
static bool rest_is_connected(const paths *laid)
{
    guint64 outside = laid->unfinished & ~tp_gpu_bit(laid->head) & ~tp_gpu_bit(laid->far_end[laid->head]);
    guint64 ways[TP_MAX_NODE_GPUS];

    for (int point = 0; point < TP_MAX_NODE_GPUS; point++)
        ways[point] = laid->open[point] | tp_gpu_bit(laid->far_end[point]);
    return tp_first_component(ways, outside) == outside;
}

/* One with few ways on (Warnsdorff's rule), give or take two. */
static int next_point(search *self, const paths *laid)
{
    enum { GRAIN = 256 };
    int lowest = G_MAXINT;
    int best = 0;

    for (guint64 choices = laid->open[laid->head]; choices; choices &= choices - 1) {
        int point = tp_lowest_gpu(choices);
        int score = GRAIN * tp_count_gpus(laid->open[point]) + 2 * (int)(tp_mix(self->draws++) % GRAIN);

        best = score < lowest ? point : best;
        lowest = MIN(lowest, score);
    }
    return best;
}

static void read_ring(const paths *laid, int size, int *order)
{
    order[0] = 0;
    order[1] = laid->taken[0][0];
    for (int i = 2; i < size; i++) {
        const guint8 *peers = laid->taken[order[i - 1]];
        order[i] = peers[peers[0] == order[i - 2]];
    }
}

/* False with choices left: these paths are part of no ring. */
static bool complete(search *self, paths *laid, int *order)
{
    while (self->choices_left > 0 && settle(laid) && rest_is_connected(laid)) {
        if (!laid->unfinished) {
            read_ring(laid, self->size, order);
            return true;
        }

        int next = next_point(self, laid);
        paths longer = *laid;
        self->choices_left--;
        take_hop(&longer, laid->head, next);
        if (complete(self, &longer, order))
            return true;
        drop_hops(laid, laid->head, tp_gpu_bit(next));
    }
    return false;
}

bool tp_search_ring(const tp_ring_hops *hops, int *order)
{
    int size = hops->size;
    paths bare = {.unfinished = tp_first_gpus(size), .unsettled = tp_first_gpus(size), .hops_left = size};
    search self = {.size = size};

    tp_hop_neighbours(hops, bare.open);
    for (int point = 0; point < size; point++) {
        bare.needed[point] = 2;
        bare.far_end[point] = (guint8)point;
    }
    for (int attempt = 0; attempt < ATTEMPTS && self.choices_left == 0; attempt++) {
        paths laid = bare;

        laid.head = (int)(tp_mix(self.draws++) % size);
        self.choices_left = CHOICES_AN_ATTEMPT * size;
        if (complete(&self, &laid, order))
            return true;
    }
    return false;
}
