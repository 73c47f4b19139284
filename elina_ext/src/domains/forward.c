#include "domains/forward.h"

#include "domains/analysis.h"
#include "domains/apart.h"
#include "domains/blocks.h"
#include "graph/rounding.h"
#include "support/parallel.h"

#include <fenv.h>
#include <stdlib.h>

/* A symbol costs about as much as one row of back-substitution in float64, and a neuron takes two
 * in float32. So the pass pays while the neurons outnumber the symbols this many times. */
static const double NEURONS_A_SYMBOL = 6;

/* Below so many multiply-adds for the rows of all neurons, there is little to save. */
static const double LEAST_WORK = 2e9;

/* The generators that may be held at once, in bytes. Past it, later nodes get no bounds. */
static const size_t MOST_BYTES = (size_t)768 << 20;

/* Shares of a node's usual radius. The gap between a neuron's lines becomes a symbol from the first
 * on. What is left grows as an interval does, tenfold in each layer, and at the second it all
 * becomes symbols; or at the third, in a node that a later branch reads again. */
static const double LEAST_GAP = 1e-7, LARGEST_REST = 3e-3, LARGEST_SHARED_REST = 2e-4;

/* The jobs that share a node's blocks. Radii are summed by job, so that no result depends on the
 * threads. */
enum { JOBS = 8 };

/* Each neuron of a node is the sum of its generators times symbols in [-1, 1], plus a number in its
 * rest. A block has a lane for each of some symbols, and a patch with memory of its own. */
typedef struct {
    el_itv *rests;
    double *radii; /* bounds on the sum of |generator| */
    el_patch **blocks; /* NULL for one that is zero */
    size_t block_count, bytes;
} zonotope;

typedef struct {
    const el_network *network;
    const el_options *options;
    el_workspace *spaces; /* one for each thread */
    zonotope *nodes;
    el_itv *known;
    size_t *offsets; /* of each node in `known` */
    el_apart whole, part;
    size_t block_count;
    const size_t *readers; /* the last of each node */
    double symbols, most_symbols;
    atomic_size_t bytes; /* of the generators that will outlast the node in hand */
    atomic_bool lost; /* nothing is known from this node on */

    size_t index;   /* the node in hand */
    double *totals; /* [JOBS][its size] */
} pass;

static void forget(zonotope *z)
{
    for (size_t b = 0; z->blocks && b < z->block_count; b++)
        free(z->blocks[b]);
    free(z->blocks);
    free(z->rests);
    free(z->radii);
    *z = (zonotope){0};
}

/* Copies the slots of a patch that are not zero, and adds their sizes to the radii. */
static el_status keep(el_workspace *space, el_patch *found, double *radii, el_patch **kept)
{
    size_t count = 0, bytes = el_slot_bytes(space);
    uint32_t *slots = el_workspace_scratch(space, EL_SCRATCH_INDEX,
                                           found->count * sizeof *slots);
    if (!slots)
        return EL_ERROR_MEMORY;
    for (size_t s = 0; s < found->count; s++) {
        const double *lanes = el_slot(space, found, s);
        double sums[4] = {0};
        for (size_t lane = 0; lane < space->lanes; lane += 4)
            for (size_t k = 0; k < 4; k++)
                sums[k] += fabs(lanes[lane + k]);
        double size = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        radii[found->neurons[s]] += size;
        slots[count] = (uint32_t)s;
        count += size != 0;
    }
    if (!count)
        return EL_OK;
    size_t needed = 64 + count * (bytes + sizeof *slots);
    el_patch *copy = *kept = aligned_alloc(64, (needed + 63) / 64 * 64);
    if (!copy)
        return EL_ERROR_MEMORY;
    *copy = (el_patch){.count = count, .values = (char *)copy + 64};
    copy->neurons = el_slot(space, copy, count);
    for (size_t s = 0; s < count; s++) {
        copy->neurons[s] = found->neurons[slots[s]];
        memcpy(el_slot(space, copy, s), el_slot(space, found, slots[s]), bytes);
    }
    return EL_OK;
}

static el_status move_block(pass *p, el_workspace *space, size_t block, double *radii)
{
    static const el_patch none;
    el_site site = p->whole.site;
    const el_patch *in[EL_MAX_SOURCES];
    bool any = false;
    site.space = space;
    for (size_t k = 0; k < site.node->source_count; k++) {
        const zonotope *source = &p->nodes[site.node->sources[k]];
        in[k] =
            block < source->block_count && source->blocks[block] ? source->blocks[block] : &none;
        any |= in[k]->count > 0;
    }
    if (!any)
        return EL_OK;
    el_workspace_reset(space, space->kernel->max_lanes);
    el_patch *out = site.node->op->touched(space, site.node, in);
    el_status status = out ? site.node->op->forward(&site, in, out) : EL_ERROR_MEMORY;
    el_patch **kept = &p->nodes[p->index].blocks[block];
    if (status == EL_OK)
        status = keep(space, out, radii, kept);
    if (*kept && (p->bytes += (*kept)->count * EL_SLOT_BYTES) > MOST_BYTES)
        p->lost = true;
    for (size_t k = 0; k < site.node->source_count; k++)
        if (in[k] != &none && p->readers[site.node->sources[k]] == p->index) {
            el_patch **read = &p->nodes[site.node->sources[k]].blocks[block];
            free(*read);
            *read = NULL;
        }
    return status;
}

static el_status move_blocks(void *context, size_t job, size_t worker)
{
    pass *p = context;
    el_status status = EL_OK;
    feclearexcept(FE_OVERFLOW | FE_INVALID);
    for (size_t block = job; status == EL_OK && !p->lost && block < p->block_count; block += JOBS) {
        p->lost |= el_stop_reached(p->options->hurry);
        status = el_stop_reached(p->options->stop)
                     ? EL_STOPPED
                     : move_block(p, &p->spaces[worker], block,
                                  p->totals + job * p->whole.site.node->size);
    }
    if (fetestexcept(FE_OVERFLOW | FE_INVALID))
        p->lost = true;
    return status;
}

static el_status move_generators(pass *p, zonotope *z, size_t size)
{
    z->block_count = p->block_count;
    z->blocks = calloc(z->block_count + 1, sizeof *z->blocks);
    p->totals = calloc(JOBS * size, sizeof *p->totals);
    el_status status = z->blocks && p->totals
                           ? el_run_nested_jobs(el_thread_count(p->options), JOBS, move_blocks, p)
                           : EL_ERROR_MEMORY;
    for (size_t job = 0; status == EL_OK && job < JOBS; job++)
        for (size_t i = 0; i < size; i++)
            z->radii[i] += p->totals[job * size + i];
    free(p->totals);
    return status;
}

/* For an affine node, whose own interval arithmetic bounds W x + t for some t in its intercepts. */
static el_status sum_rests(pass *p, el_itv *const sources[], el_itv *rests)
{
    const el_node *node = p->whole.site.node;
    el_status status = el_enclose_apart(&p->part, p->spaces, node, sources);
    const el_layer *part = &p->part.layer;
    p->lost |= !p->part.finite;
    for (size_t i = 0; status == EL_OK && i < node->size; i++)
        rests[i] = el_itv_widen(el_itv_sub(part->bounds[i], part->intercepts[i]), part->underflow);
    return status;
}

/* For a node whose forward step scales one neuron of its source: it is given both ends of each, and
 * minus those, and rounds all four up. */
static el_status scale_rests(pass *p, const el_itv *source, el_itv *rests)
{
    el_workspace *space = p->spaces;
    const el_node *node = p->whole.site.node;
    el_workspace_reset(space, 4);
    el_patch *in = el_patch_whole(space, node->source_sizes[0]);
    el_patch *out = el_patch_whole(space, node->size);
    if (!in || !out)
        return EL_ERROR_MEMORY;
    el_patch_clear(space, in);
    for (size_t i = 0; i < in->count; i++) {
        double ends[4] = {source[i].lo, source[i].hi, -source[i].lo, -source[i].hi};
        memcpy(el_slot(space, in, i), ends, sizeof ends);
    }
    el_status status = node->op->forward(&p->whole.site, (const el_patch *[]){in}, out);
    for (size_t i = 0; status == EL_OK && i < node->size; i++) {
        const double *ends = el_slot(space, out, i);
        rests[i] = (el_itv){-el_greater(ends[2], ends[3]), el_greater(ends[0], ends[1])};
    }
    return status;
}

/* The rounding of the generators is charged to the rests of the sources, before those move. */
static el_status move_rests(pass *p, el_itv *rests)
{
    const el_node *node = p->whole.site.node;
    size_t terms = node->fan_in * node->source_count + 1;
    double rounding = el_growth(terms, el_unit(EL_DOUBLE));
    el_itv *sources[EL_MAX_SOURCES] = {0};
    el_status status = EL_OK;
    for (size_t k = 0; k < node->source_count; k++) {
        const zonotope *z = &p->nodes[node->sources[k]];
        if (!(sources[k] = malloc(node->source_sizes[k] * sizeof(el_itv))))
            status = EL_ERROR_MEMORY;
        for (size_t i = 0; sources[k] && i < node->source_sizes[k]; i++) {
            sources[k][i] = el_itv_widen(z->rests[i], rounding * z->radii[i]);
            p->lost |= !el_itv_is_bounded(sources[k][i]);
        }
    }
    if (status == EL_OK && !p->lost)
        status =
            node->op->affine ? sum_rests(p, sources, rests) : scale_rests(p, sources[0], rests);
    double underflow = 2 * (double)terms * (p->symbols + 1) * el_tiny(EL_DOUBLE);
    underflow += p->whole.layer.underflow;
    for (size_t i = 0; status == EL_OK && !p->lost && i < node->size; i++)
        rests[i] = el_itv_widen(el_itv_add(rests[i], p->whole.layer.intercepts[i]), underflow);
    for (size_t k = 0; k < node->source_count; k++)
        free(sources[k]);
    return status;
}

static el_status add_block(pass *p, zonotope *z, const uint32_t *neurons, size_t count)
{
    el_workspace *space = p->spaces;
    el_workspace_reset(space, space->kernel->max_lanes);
    el_patch *block = el_unit_rows(space, neurons, count, false);
    for (size_t j = 0; block && j < count; j++) {
        el_itv *rest = &z->rests[neurons[j]];
        double centre = rest->lo / 2 + rest->hi / 2;
        el_patch_set(space, block, j, j, el_greater(rest->hi - centre, centre - rest->lo));
        *rest = el_itv_point(centre);
    }
    z->blocks[z->block_count] = NULL;
    return block ? keep(space, block, z->radii, &z->blocks[z->block_count++]) : EL_ERROR_MEMORY;
}

/* Marks the neurons whose rests are to become symbols, and counts them. */
static size_t choose_symbols(const pass *p, const zonotope *z, size_t size, bool *wanted)
{
    double radii = 0, rests = 0;
    size_t count = 0;
    const el_itv *gaps = p->network->nodes[p->index]->is_box ? z->rests : p->whole.layer.intercepts;
    for (size_t i = 0; i < size; i++)
        radii += z->radii[i];
    for (size_t i = 0; i < size; i++) {
        wanted[i] = (gaps[i].hi - gaps[i].lo) * (double)size > 2 * LEAST_GAP * radii;
        rests += wanted[i] ? 0 : z->rests[i].hi - z->rests[i].lo;
    }
    bool shared = p->readers[p->index] > p->index + 1;
    bool all = rests > 2 * radii * (shared ? LARGEST_SHARED_REST : LARGEST_REST);
    for (size_t i = 0; i < size; i++) {
        el_itv rest = z->rests[i];
        bool beyond_rounding = rest.hi - rest.lo > 0x1p-44 * el_itv_magnitude(rest) + 0x1p-200;
        wanted[i] = (wanted[i] || all) && beyond_rounding;
        count += wanted[i];
    }
    return count;
}

static el_status add_symbols(pass *p, zonotope *z, const el_node *node)
{
    bool *wanted = malloc(node->size);
    p->symbols += wanted ? (double)choose_symbols(p, z, node->size, wanted) : 0;
    el_blocks cut = {0};
    el_status status = wanted
                           ? el_blocks_fill(&cut, p->spaces->kernel->max_lanes, node->grid, wanted)
                           : EL_ERROR_MEMORY;
    el_patch **blocks = realloc(z->blocks, (z->block_count + cut.count + 1) * sizeof *blocks);
    z->blocks = blocks ? blocks : z->blocks;
    status = blocks ? status : EL_ERROR_MEMORY;
    for (size_t b = 0; status == EL_OK && b < cut.count; b++)
        status = add_block(p, z, cut.neurons + cut.starts[b], cut.starts[b + 1] - cut.starts[b]);
    p->block_count = z->block_count;
    el_blocks_free(&cut);
    free(wanted);
    return status;
}

static el_status enclose_whole(pass *p, const el_node *node)
{
    el_itv *sources[EL_MAX_SOURCES];
    for (size_t k = 0; k < node->source_count; k++)
        sources[k] = p->known + p->offsets[node->sources[k]];
    el_status status = el_enclose_apart(&p->whole, p->spaces, node, sources);
    p->lost |= !p->whole.finite || p->whole.layer.one_sided;
    return status;
}

static el_status step(pass *p, const el_node *node, zonotope *z, el_itv *bounds)
{
    el_status status = enclose_whole(p, node);
    if (status == EL_OK && !p->lost)
        status = move_rests(p, z->rests);
    if (status == EL_OK && !p->lost)
        status = move_generators(p, z, node->size);
    for (size_t i = 0; status == EL_OK && !p->lost && i < node->size; i++) {
        bounds[i] = el_itv_meet(el_itv_widen(z->rests[i], z->radii[i]), p->whole.layer.bounds[i]);
        p->lost |= !(el_itv_magnitude(z->rests[i]) + z->radii[i] < 0x1p1000);
    }
    return status;
}

/* Symbols start where a node bends. The input's wait for the last node that only rescales and
 * reorders it, whose grid tells which are neighbours. */
static bool starts_symbols(const pass *p)
{
    size_t last_reader = p->readers[p->index];
    const el_node *node = p->network->nodes[p->index];
    bool passed_on = last_reader == p->index + 1 && p->network->nodes[last_reader]->is_box;
    return last_reader > p->index && (node->is_box ? !passed_on : !node->op->affine);
}

static el_status run_node(pass *p, const el_region *region)
{
    const el_node *node = p->network->nodes[p->index];
    zonotope *z = &p->nodes[p->index];
    el_itv *bounds = p->known + p->offsets[p->index];
    z->rests = malloc(node->size * sizeof *z->rests);
    z->radii = calloc(node->size, sizeof *z->radii);
    if (!z->rests || !z->radii)
        return EL_ERROR_MEMORY;
    if (!node->op)
        memcpy(z->rests, memcpy(bounds, region->box, node->size * sizeof *bounds),
               node->size * sizeof *bounds);
    for (size_t k = 0; k < node->source_count; k++)
        if (p->readers[node->sources[k]] == p->index) {
            p->bytes -= p->nodes[node->sources[k]].bytes;
            p->nodes[node->sources[k]].bytes = 0;
        }
    size_t others = p->bytes;
    el_status status = node->op ? step(p, node, z, bounds) : EL_OK;
    if (status == EL_OK && !p->lost && starts_symbols(p))
        status = add_symbols(p, z, node);
    for (size_t b = 0; status == EL_OK && b < z->block_count; b++)
        z->bytes += z->blocks[b] ? z->blocks[b]->count * EL_SLOT_BYTES : 0;
    p->bytes = others + z->bytes;
    return status;
}

static el_status run_nodes(pass *p, const el_region *region)
{
    const el_network *network = p->network;
    el_status status = EL_OK;
    size_t end = network->count; /* Past the last node that bends, rows do better for less. */
    while (p->options->method == EL_METHOD_BACKWARD && end > 1 && network->nodes[--end]->op->affine)
        continue;
    for (; p->index < end; p->index++) {
        const el_node *node = network->nodes[p->index];
        if ((node->op && !node->op->touched) || p->symbols > p->most_symbols)
            break;
        if ((status = run_node(p, region)) != EL_OK || p->lost)
            break;
        for (size_t k = 0; k < node->source_count; k++)
            if (p->readers[node->sources[k]] == p->index)
                forget(&p->nodes[node->sources[k]]);
    }
    for (size_t i = p->offsets[p->index]; i < p->offsets[network->count]; i++)
        p->known[i] = (el_itv){-INFINITY, INFINITY};
    return status;
}

/* The most symbols for which the pass pays, or -1 if it does not. */
static double affordable_symbols(const el_network *network, const el_options *options,
                                 const el_region *region)
{
    bool asked = options->method == EL_METHOD_FORWARD;
    if (!(asked || options->method == EL_METHOD_BACKWARD) || options->replayable ||
        options->float32_runtime || !el_region_is_box(region))
        return -1;
    double neurons = 0, work = 0, varying = 0;
    for (size_t n = 1; n < network->count && network->nodes[n]->op->touched; n++) {
        const el_node *node = network->nodes[n], *source = network->nodes[node->sources[0]];
        if (node->op->depends && !source->box_is_best) {
            neurons += (double)source->size;
            work += (double)source->size * source->row_work;
        }
    }
    for (size_t i = 0; i < region->inputs; i++) {
        if (!el_itv_is_bounded(region->box[i]))
            return -1;
        varying += el_varies(EL_DOUBLE, region->box[i]);
    }
    bool pays = work > LEAST_WORK && varying > 0 && varying * NEURONS_A_SYMBOL < neurons;
    return asked ? INFINITY : pays ? varying + neurons / NEURONS_A_SYMBOL : -1;
}

el_status el_forward_bounds(const el_network *network, const el_options *options,
                            const el_region *region, el_itv **known)
{
    *known = NULL;
    pass p = {.network = network, .options = options,
              .most_symbols = affordable_symbols(network, options, region)};
    const el_kernel *kernel = el_kernel_find(options->kernel, EL_DOUBLE);
    if (p.most_symbols < 0 || !kernel)
        return EL_OK;
    size_t threads = el_thread_count(options), *readers = el_last_readers(network);
    p.readers = readers;
    p.spaces = calloc(threads, sizeof *p.spaces);
    p.nodes = calloc(network->count, sizeof *p.nodes);
    p.offsets = calloc(network->count + 1, sizeof *p.offsets);
    p.known = malloc(el_neuron_count(network) * sizeof *p.known);
    for (size_t i = 0; p.spaces && i < threads; i++)
        p.spaces[i].kernel = kernel;
    for (size_t n = 0; p.offsets && n < network->count; n++)
        p.offsets[n + 1] = p.offsets[n] + network->nodes[n]->size;
    el_status status = readers && p.spaces && p.nodes && p.offsets && p.known
                           ? run_nodes(&p, region)
                           : EL_ERROR_MEMORY;
    for (size_t n = 0; p.nodes && n < network->count; n++)
        forget(&p.nodes[n]);
    for (size_t i = 0; p.spaces && i < threads; i++)
        el_workspace_free(&p.spaces[i]);
    el_apart_free(&p.whole);
    el_apart_free(&p.part);
    free(p.spaces);
    free(p.nodes);
    free(p.offsets);
    free(readers);
    if (status == EL_OK)
        *known = p.known;
    else
        free(p.known);
    return status;
}
