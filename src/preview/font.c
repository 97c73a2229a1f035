#include "preview/font.h"

#include <math.h>
#include <string.h>

#include "base/mem.h"

/* A glyph is strokes with spaces between them. A point is two hexadecimal digits, x and y, where y
 * is 0 for descenders, 3 on the baseline, a for small letters and d for capitals. A point behind ~
 * only pulls the line towards it; between two such, the line passes through their middle. */
enum { BASELINE = 3, CAPITAL = 10, SPACING = 3, SPACE_WIDTH = 2, CURVE_STEPS = 6 };

static const struct {
    const char *text, *strokes;
} glyphs[] = {
    {"?", "0b~0d3d~5d5b~5a~2826 2323"},
    {" ", ""},
    {"!", "0d06 0303"},
    {"\"", "0d0a 3d3a"},
    {"#", "3d13 7d53 1a8a 0676"},
    {"$", "6b~5c3c~0c~09~67~6434~1405 3e32"},
    {"%", "2d~4d~4929~09~0d2d 87~a7~a383~63~6787 8d23"},
    {"&", "8329~0d3d~5d5b~5a~0705~0333~6388"},
    {"'", "0d0a"},
    {"(", "3e~0b08~0431"},
    {")", "0e~3b38~3401"},
    {"*", "3d37 0c68 086c"},
    {"+", "0767 3a34"},
    {",", "141301"},
    {"-", "0757"},
    {".", "1313"},
    {"/", "4d02"},
    {"0", "3d~6d68~6333~0308~0d3d"},
    {"1", "1b3d33 1363"},
    {"2", "0b~1d3d~6d6a~680363"},
    {"3", "0c~1d3d~6d~6828~68~6333~1304"},
    {"4", "535d0666"},
    {"5", "6d1d08~1939~6966~6333~1304"},
    {"6", "5d~0d07~0333~6366~6939~1907"},
    {"7", "0d6d23"},
    {"8", "38~69~6d3d~0d~0938~68~6333~03~0838"},
    {"9", "13~6369~6d3d~0d0a~0737~5769"},
    {":", "1919 1313"},
    {";", "1919 141301"},
    {"<", "6a0764"},
    {"=", "0969 0565"},
    {">", "0a6704"},
    {"@", "7a75~73~a4a8~ad5d~0d07~015181 78~7a5a~3a~3555~7577"},
    {"A", "034d83 1676"},
    {"B", "08~88~7333030d3d~7d~6828"},
    {"C", "7c~6d4d~0d08~0343~6374"},
    {"D", "030d2d~7d78~732303"},
    {"E", "6d0d0363 0858"},
    {"F", "6d0d03 0858"},
    {"G", "7c~6d4d~0d08~0343~63747848"},
    {"H", "0d03 7d73 0878"},
    {"I", "0d2d 1d13 0323"},
    {"J", "4d46~4323~0304"},
    {"K", "0d03 6d07 2973"},
    {"L", "0d0363"},
    {"M", "030d458d83"},
    {"N", "030d737d"},
    {"O", "4d~8d88~8343~0308~0d4d"},
    {"P", "030d3d~6d6a~673707"},
    {"Q", "4d~8d88~8343~0308~0d4d 5582"},
    {"R", "030d3d~6d~683808 3873"},
    {"S", "6c~5d3d~0d~09~67~6333~1304"},
    {"T", "0d8d 4d43"},
    {"U", "0d07~03~73777d"},
    {"V", "0d438d"},
    {"W", "0d235c83ad"},
    {"X", "0d73 7d03"},
    {"Y", "0d488d 4843"},
    {"Z", "0d7d0373"},
    {"[", "2e0e0121"},
    {"\\", "0d42"},
    {"]", "0e2e2101"},
    {"^", "093d69"},
    {"_", "0161"},
    {"`", "0d2b"},
    {"a", "19~2a3a~5a5853 5737~07~0323~4355"},
    {"b", "0e03 08~1a3a~6a~6333~1305"},
    {"c", "59~4a3a~0a~0333~4354"},
    {"d", "6e63 68~5a3a~0a~0333~5365"},
    {"e", "0767~6a3a~0a~0333~5364"},
    {"f", "4e~1e1b13 0a4a"},
    {"g", "6a63~6030~2011 68~5a3a~0a~0333~5365"},
    {"h", "0e03 08~1a3a~5a5853"},
    {"i", "0a03 0d0d"},
    {"j", "2a22~2000 2d2d"},
    {"k", "0e03 5a06 2753"},
    {"l", "0e05~0313"},
    {"m", "0a03 08~1a2a~4a4843 48~5a6a~8a8883"},
    {"n", "0a03 08~1a3a~5a5853"},
    {"o", "3a~6a~6333~03~0a3a"},
    {"p", "0a00 08~1a3a~6a~6333~1305"},
    {"q", "6a60 68~5a3a~0a~0333~5365"},
    {"r", "0a03 07~1a3a"},
    {"s", "59~4a3a~0a~07~56~5323~1304"},
    {"t", "1c15~133343 0a4a"},
    {"u", "0a05~0323~4355 5a53"},
    {"v", "0a336a"},
    {"w", "0a234a638a"},
    {"x", "0a53 5a03"},
    {"y", "0a33 6a33~2000"},
    {"z", "0a5a0353"},
    {"{", "4e~2e2c~2808~2824~2141"},
    {"|", "0e01"},
    {"}", "0e~2e2c~2848~2824~2101"},
    {"~", "07~1a~5568"},
    {"\u00b0", "2d~4d~4929~09~0d2d"},       /* degree */
    {"\u00b2", "0d~1e~4d0939"},             /* squared */
    {"\u00b5", "0a00 05~0323~4355 5a53"},   /* micro */
    {"\u03bc", "0a00 05~0323~4355 5a53"},   /* mu */
    {"\u00c5", "034c83 1676 4c~7f4f~1f4c"}, /* angstrom */
    {"\u00d7", "0954 5904"},                /* times */
};

/* Moves past one character. */
static const char *next_strokes(const char **text)
{
    for (int64_t i = 0; i < COUNT_OF(glyphs); i++) {
        const size_t length = strlen(glyphs[i].text);
        if (strncmp(*text, glyphs[i].text, length) == 0) {
            *text += length;
            return glyphs[i].strokes;
        }
    }
    do
        ++*text;
    while (((unsigned char)**text & 0xc0) == 0x80);
    return glyphs[0].strokes;
}

static point_t read_point(const char *at)
{
    return (point_t){at[0] - (at[0] >= 'a' ? 'a' - 10 : '0'),
                     at[1] - (at[1] >= 'a' ? 'a' - 10 : '0') - BASELINE};
}

/* From the start of this glyph to that of the next, in whole pixels. */
static double advance(const char *strokes, double unit)
{
    double width = *strokes ? 0 : SPACE_WIDTH;
    for (const char *at = strokes; *at; at += 2) {
        at += strspn(at, " ~");
        width = fmax(width, read_point(at).x);
    }
    return round(width * unit) + round(SPACING * unit);
}

double font_width(const char *text, double height)
{
    double width = 0;
    while (*text)
        width += advance(next_strokes(&text), height / CAPITAL);
    return fmax(width - round(SPACING * height / CAPITAL), 0);
}

typedef struct {
    canvas_t *canvas;
    point_t origin; /* of the text */
    double offset;  /* of the glyph, along the text */
    double unit;
    bool upward;
} pen_t;

/* On the centre of a pixel, which keeps straight strokes sharp. */
static point_t locate(const pen_t *pen, const char *at)
{
    const point_t point = read_point(at);
    const double along = pen->offset + round(point.x * pen->unit), up = round(point.y * pen->unit);
    return pen->upward ? (point_t){pen->origin.x - up, pen->origin.y - along}
                       : (point_t){pen->origin.x + along, pen->origin.y - up};
}

static point_t between(point_t a, point_t b, double share)
{
    return (point_t){a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share};
}

static void trace_glyph(const pen_t *pen, const char *strokes)
{
    const double thickness = 1.1 * pen->unit;
    point_t from = {0};
    for (const char *at = strokes; *at; at += 2) {
        if (at == strokes || *at == ' ') {
            at += *at == ' ';
            from = locate(pen, at);
        } else if (*at != '~') {
            const point_t to = locate(pen, at);
            const bool is_dot = at[-2] == at[0] && at[-1] == at[1];
            canvas_trace(pen->canvas, from, to, is_dot ? 1.6 * thickness : thickness);
            from = to;
        } else {
            const point_t start = from, pull = locate(pen, ++at);
            const point_t end =
                at[2] == '~' ? between(pull, locate(pen, at + 3), 0.5) : locate(pen, at + 2);
            for (int step = 1; step <= CURVE_STEPS; step++) {
                const double t = (double)step / CURVE_STEPS;
                const point_t to = between(between(start, pull, t), between(pull, end, t), t);
                canvas_trace(pen->canvas, from, to, thickness);
                from = to;
            }
        }
    }
}

static void trace_text(pen_t *pen, const char *text)
{
    while (*text) {
        const char *strokes = next_strokes(&text);
        trace_glyph(pen, strokes);
        pen->offset += advance(strokes, pen->unit);
    }
}

void font_trace(canvas_t *canvas, const char *text, point_t at, lettering_t lettering)
{
    const double unit = lettering.height / CAPITAL;
    double width = font_width(text, lettering.height);
    const bool is_cut = lettering.longest > 0 && width > lettering.longest;
    if (is_cut)
        width += 3 * advance(next_strokes(&(const char *){"."}), unit);
    while (is_cut && *text && width > lettering.longest)
        width -= advance(next_strokes(&text), unit);
    pen_t pen = {canvas,
                 {floor(at.x) + 0.5, floor(at.y) + 0.5},
                 -round(lettering.anchor * width),
                 unit,
                 lettering.upward};
    trace_text(&pen, is_cut ? "..." : "");
    trace_text(&pen, text);
}
