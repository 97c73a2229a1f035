/* Regions against plain sets of indices: a tile's box holds all that the tile needs, and never more
 * than the region's capacity. */
#include <string.h>

#include "plan/region.h"
#include "tests/unit/seeded.h"

enum { MOST = 1 << 16, TILES = 12 };

/* A span, and for each tile the indices that it stands for. */
typedef struct {
    span_t span;
    int64_t extent;
    bool needs[TILES][MOST];
} model_t;

static void assert_holds(const model_t *model)
{
    for (int64_t tile = 0; tile < TILES; tile++) {
        box_t box;
        const bool filled =
            region_box(&(region_t){1, {model->span}}, (int64_t[MAX_RANK]){tile}, &box);
        assert_true(box.count[0] <= span_capacity(&model->span));
        assert_true(!filled || (box.start[0] >= 0 &&
                                box.start[0] + (box.count[0] - 1) * box.step[0] < model->extent));
        for (int64_t i = 0; i < model->extent; i++)
            assert_true(!model->needs[tile][i] ||
                        (i >= box.start[0] && (i - box.start[0]) % box.step[0] == 0 &&
                         (i - box.start[0]) / box.step[0] < box.count[0]));
    }
}

/* Index i comes to need (offset + step * i) / over, and the `reach` indices behind that. */
static void move_needs(model_t *model, int64_t offset, int64_t step, int64_t over, int64_t reach,
                       int64_t extent)
{
    static bool moved[MOST];
    for (int64_t tile = 0; tile < TILES; tile++) {
        memset(moved, 0, (size_t)extent);
        for (int64_t i = 0; i < model->extent; i++)
            for (int64_t k = 0; k <= reach && model->needs[tile][i]; k++)
                moved[(offset + step * i) / over + k] = true;
        memcpy(model->needs[tile], moved, (size_t)extent);
    }
    model->extent = extent;
}

static void take_a_step(model_t *model)
{
    const int64_t number = 1 + draw(4), margin = draw(5), extent = model->extent;
    const int64_t kind = draw(3);
    if (kind == 0) {
        const int64_t step = draw(2) ? number : -number,
                      offset = margin + (step < 0 ? number * (extent - 1) : 0);
        const axis_map_t slice = {.step = {step}, .offset = {offset}};
        model->span = region_mapped(&(region_t){1, {model->span}}, &slice, 1).span[0];
        move_needs(model, offset, step, 1, 0, margin + number * extent);
    } else if (kind == 1) {
        span_extend(&model->span, margin);
        move_needs(model, 0, 1, 1, margin, extent + margin);
    } else {
        move_needs(model, 0, 1, 1, 0, round_up(extent, number + 1));
        const span_t rows = span_of_rows(&model->span, number + 1);
        assert_holds(model);
        model->span = rows;
        move_needs(model, 0, 1, number + 1, 0, model->extent / (number + 1));
    }
}

static void slices_windows_and_merges_lose_no_index(void **state)
{
    (void)state;
    static model_t model;
    for (int round = 0; round < 300; round++) {
        const int64_t length = 1 + draw(9);
        model.extent = 1 + draw(length * TILES);
        model.span = span_tiled(0, length, model.extent);
        for (int64_t tile = 0; tile < TILES; tile++)
            for (int64_t i = 0; i < model.extent; i++)
                model.needs[tile][i] = i / length == tile;
        for (int step = 0; step < 4; step++) {
            take_a_step(&model);
            assert_holds(&model);
        }
    }
}

static void aligned_merges_waste_nothing(void **state)
{
    (void)state;
    span_t span = span_tiled(0, 300, 6000);
    const span_t rows = span_of_rows(&span, 100);
    assert_int_equal(span_capacity(&rows), 3);
    assert_int_equal(span_capacity(&span), 300);
}

static void only_regions_that_move_together_have_a_hull(void **state)
{
    (void)state;
    const region_t tiled = {1, {span_tiled(0, 8, 100)}};
    const region_t later = region_mapped(&tiled, &(axis_map_t){.step = {1}, .offset = {3}}, 1);
    const region_t faster = region_mapped(&tiled, &(axis_map_t){.step = {2}}, 1);
    region_t hull;
    assert_false(region_hull(&tiled, &faster, &hull));
    assert_true(region_hull(&tiled, &later, &hull));
    assert_int_equal(span_capacity(&hull.span[0]), 11);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_windows_and_merges_lose_no_index),
        cmocka_unit_test(aligned_merges_waste_nothing),
        cmocka_unit_test(only_regions_that_move_together_have_a_hull),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
