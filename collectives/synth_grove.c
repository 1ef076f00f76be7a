#include "collectives/synth_grove.h"

#include <string.h>

enum { MOST_GPUS = TP_MAX_NODE_GPUS };

struct tp_tree_shape {
    bool known;
    guint8 depths[MOST_GPUS];
    guint8 heights[MOST_GPUS];   /* the levels below it */
    guint64 branches[MOST_GPUS]; /* it, and all below it */
};

tp_grove *tp_grove_new(const tp_task *task, int trees)
{
    const tp_wiring_graph *wiring = task->wiring;
    tp_grove *grove = g_new0(tp_grove, 1);

    grove->task = task;
    grove->gpus = (int)wiring->vertices->len;
    grove->trees = trees;
    grove->room = g_new0(int, tp_wiring_link_count(wiring));
    grove->parents = g_new0(guint8, (size_t)grove->gpus * trees);
    grove->shapes = g_new(tp_tree_shape, trees);
    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        grove->neighbours[arc->to] |= tp_gpu_bit(arc->from);
        grove->arcs[arc->from][arc->to] = index;
    }
    return grove;
}

void tp_grove_free(tp_grove *grove)
{
    g_free(grove->room);
    g_free(grove->parents);
    g_free(grove->shapes);
    g_free(grove);
}

static guint8 *parent_in(const tp_grove *grove, int tree, int gpu)
{
    return &grove->parents[(size_t)gpu * grove->trees + tree];
}

static int link_between(const tp_grove *grove, int from, int to)
{
    return tp_task_limiting_link(grove->task,
                                 tp_wiring_arc(grove->task->wiring, grove->arcs[from][to])->link);
}

void tp_grove_plant(tp_grove *grove, int first, int count, const tp_sketch *sketch)
{
    memset(parent_in(grove, first, sketch->root), sketch->root, count);
    for (int i = 0; i < sketch->hop_count; i++) {
        const tp_hop *hop = &sketch->hops[i];
        memset(parent_in(grove, first, hop->to), hop->from, count);
        grove->room[link_between(grove, hop->from, hop->to)] -= count;
    }
    for (int tree = first; tree < first + count; tree++)
        grove->shapes[tree].known = false;
}

void tp_grove_uproot(tp_grove *grove, int tree)
{
    for (int gpu = 0; gpu < grove->gpus; gpu++)
        if (*parent_in(grove, tree, gpu) != gpu)
            grove->room[link_between(grove, *parent_in(grove, tree, gpu), gpu)]++;
}

bool tp_grove_tree_uses(const tp_grove *grove, int tree, const bool *links)
{
    for (int gpu = 0; gpu < grove->gpus; gpu++)
        if (*parent_in(grove, tree, gpu) != gpu &&
            links[link_between(grove, *parent_in(grove, tree, gpu), gpu)])
            return true;
    return false;
}

bool tp_grove_trees_match(const tp_grove *grove, int a, int b)
{
    for (int gpu = 0; gpu < grove->gpus; gpu++)
        if (*parent_in(grove, a, gpu) != *parent_in(grove, b, gpu))
            return false;
    return true;
}

/* Lists the GPUs level by level. */
static void list_downwards(const tp_grove *grove, int tree, int *order)
{
    guint64 children[MOST_GPUS] = {0};
    int count = 1;

    for (int gpu = 0; gpu < grove->gpus; gpu++) {
        if (*parent_in(grove, tree, gpu) == gpu)
            order[0] = gpu;
        else
            children[*parent_in(grove, tree, gpu)] |= tp_gpu_bit(gpu);
    }
    for (int i = 0; i < count; i++)
        for (guint64 rest = children[order[i]]; rest; rest &= rest - 1)
            order[count++] = tp_lowest_gpu(rest);
}

tp_sketch *tp_grove_sketch(const tp_grove *grove, int tree)
{
    int order[MOST_GPUS] = {0};
    int arrivals[MOST_GPUS] = {0};

    list_downwards(grove, tree, order);

    tp_sketch *sketch = tp_sketch_new(order[0], grove->gpus - 1);
    for (const int *gpu = order + 1; gpu < order + grove->gpus; gpu++) {
        arrivals[*gpu] = grove->arcs[*parent_in(grove, tree, *gpu)][*gpu];
        tp_sketch_add_hop(sketch, grove->task, arrivals, *gpu);
    }
    return tp_sketch_finish(sketch, grove->task);
}

static const tp_tree_shape *shape_of(tp_grove *grove, int tree)
{
    tp_tree_shape *shape = &grove->shapes[tree];
    if (shape->known)
        return shape;

    int order[MOST_GPUS] = {0};
    list_downwards(grove, tree, order);
    *shape = (tp_tree_shape){.known = true};
    for (int i = 1; i < grove->gpus; i++)
        shape->depths[order[i]] = shape->depths[*parent_in(grove, tree, order[i])] + 1;
    for (int i = grove->gpus; i-- > 1;) {
        int parent = *parent_in(grove, tree, order[i]);
        shape->branches[order[i]] |= tp_gpu_bit(order[i]);
        shape->branches[parent] |= shape->branches[order[i]];
        shape->heights[parent] = MAX(shape->heights[parent], shape->heights[order[i]] + 1);
    }
    grove->work += 10 * grove->gpus;
    return shape;
}

/* A branch of a tree leaves the link of an earlier move, and hangs on `parent` by one of its GPUs. */
typedef struct {
    int tree;
    int old_parent, top;
    int parent, child;
    int earlier; /* or -1 for the overloaded link, where nothing moves */
} move;

/* The depth below which the move's parent must lie. The links from its child up to its top are turned round,
 * so it is 0 where one has no room the other way. */
static int parent_limit(const tp_grove *grove, const tp_tree_shape *shape, const move *next)
{
    int height = shape->heights[next->child];

    for (int at = next->child, steps = 1; at != next->top; steps++) {
        int above = *parent_in(grove, next->tree, at);
        if (!tp_task_goes_both_ways(grove->task) && grove->room[link_between(grove, at, above)] <= 0)
            return 0;
        height = MAX(height, steps + shape->heights[above]);
        at = above;
    }
    return MAX(grove->depth, shape->depths[next->top] + shape->heights[next->top]) - height;
}

static bool is_possible(tp_grove *grove, const move *next)
{
    const tp_tree_shape *shape = shape_of(grove, next->tree);
    guint64 branch = shape->branches[next->top];

    return *parent_in(grove, next->tree, next->top) == next->old_parent && branch & tp_gpu_bit(next->child) &&
           !(branch & tp_gpu_bit(next->parent)) &&
           shape->depths[next->parent] < parent_limit(grove, shape, next);
}

static void make_move(tp_grove *grove, const move *next)
{
    for (int parent = next->parent, child = next->child; parent != next->top;) {
        int above = *parent_in(grove, next->tree, child);

        grove->room[link_between(grove, above, child)]++;
        grove->room[link_between(grove, parent, child)]--;
        *parent_in(grove, next->tree, child) = (guint8)parent;
        parent = child;
        child = above;
    }
    grove->shapes[next->tree].known = false;
}

/* A breadth-first search over the links, for one with room. */
typedef struct {
    tp_grove *grove;
    move *moves;
    int count;
    guint64 unseen[MOST_GPUS]; /* by child: its neighbours, but for those whose link has a move */
} search;

/* Returns whether its link has room. */
static bool add_move(search *self, move next)
{
    self->moves[self->count++] = next;
    self->unseen[next.child] &= ~tp_gpu_bit(next.parent);
    if (tp_task_goes_both_ways(self->grove->task))
        self->unseen[next.parent] &= ~tp_gpu_bit(next.child);
    return self->grove->room[link_between(self->grove, next.parent, next.child)] > 0;
}

/* This and the next add moves until one finds room. Here each has another parent. */
static bool try_parents(search *self, const tp_tree_shape *shape, move next)
{
    guint64 parents = self->unseen[next.child] & ~shape->branches[next.top];
    int limit = parents ? parent_limit(self->grove, shape, &next) : 0;

    self->grove->work += 10;
    for (; parents && limit > 0; parents &= parents - 1) {
        next.parent = tp_lowest_gpu(parents);
        if (shape->depths[next.parent] < limit && add_move(self, next))
            return true;
    }
    return false;
}

/* In each tree where `top` hangs on `old_parent`: by `top` itself, or with `turns` by the GPUs below it. */
static bool move_off(search *self, int old_parent, int top, int earlier, bool turns)
{
    tp_grove *grove = self->grove;
    const guint8 *first = parent_in(grove, 0, top);

    for (const guint8 *at = first;
         (turns || self->unseen[top]) && (at = memchr(at, old_parent, first + grove->trees - at)); at++) {
        move next = {(int)(at - first), old_parent, top, .earlier = earlier};
        const tp_tree_shape *shape = shape_of(grove, next.tree);
        guint64 children = turns ? shape->branches[top] & ~tp_gpu_bit(top) : tp_gpu_bit(top);

        for (; children; children &= children - 1) {
            next.child = tp_lowest_gpu(children);
            if (try_parents(self, shape, next))
                return true;
        }
    }
    return false;
}

static bool move_on(search *self, int earlier, bool turns)
{
    const move *last = &self->moves[earlier];

    return move_off(self, last->parent, last->child, earlier, turns) ||
           (tp_task_goes_both_ways(self->grove->task) &&
            move_off(self, last->child, last->parent, earlier, turns));
}

/* From the last back to the first, unless one rules out the next. */
static void make_moves(const search *self)
{
    for (const move *next = &self->moves[self->count - 1];
         next->earlier >= 0 && is_possible(self->grove, next); next = &self->moves[next->earlier])
        make_move(self->grove, next);
}

/* Turning a branch takes longer to try, so it comes last. Where the search fails, the links that it saw stay
 * seen, so that no later search tries them again. */
static bool relieve(search *kept, int from, int to)
{
    search self = *kept;

    add_move(&self, (move){.parent = from, .child = to, .earlier = -1});
    for (int tried = 0, turned = 0; turned < self.count;) {
        bool turns = tried == self.count;
        if (move_on(&self, turns ? turned++ : tried++, turns)) {
            make_moves(&self);
            return true;
        }
    }
    memcpy(kept->unseen, self.unseen, sizeof self.unseen);
    return false;
}

int tp_grove_balance(tp_grove *grove, bool *blocked)
{
    const tp_wiring_graph *wiring = grove->task->wiring;
    g_autofree move *moves = g_new(move, wiring->arcs->len + 1);
    search self = {grove, .moves = moves};
    int overload = 0;

    memcpy(self.unseen, grove->neighbours, sizeof self.unseen);
    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        int tries = -2 * grove->room[arc->link];
        while (grove->room[arc->link] < 0 && tries-- > 0 && relieve(&self, arc->from, arc->to))
            continue;
        overload += MAX(0, -grove->room[arc->link]);
    }
    for (int index = 0; index < (int)wiring->arcs->len; index++) {
        const tp_arc *arc = tp_wiring_arc(wiring, index);
        blocked[arc->link] = !(self.unseen[arc->to] & tp_gpu_bit(arc->from));
    }
    return overload;
}
