#include "kernels/cuda/instructions.h"

#include "kernels/cuda/generate.h"

_Static_assert(DTYPE_COUNT == 14, "a new type needs a name here, and a typedef in scalar.h");
const char *const type_names[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "u8",       [DTYPE_INT8] = "i8",         [DTYPE_INT16] = "i16",
    [DTYPE_INT32] = "i32",     [DTYPE_INT64] = "i64",       [DTYPE_UINT8] = "u8",
    [DTYPE_UINT16] = "u16",    [DTYPE_UINT32] = "u32",      [DTYPE_UINT64] = "u64",
    [DTYPE_FLOAT16] = "u16",   [DTYPE_FLOAT32] = "f32",     [DTYPE_FLOAT64] = "f64",
    [DTYPE_COMPLEX64] = "c64", [DTYPE_COMPLEX128] = "c128",
};

#define AS_TEXT(op, ...) [op] = #__VA_ARGS__,
#define AS_ONE_TEXT(...) #__VA_ARGS__
#define OF_ALL_TYPES [OP_WHERE] = "a ? b : c", COMPARISONS(AS_TEXT)
static const char *const signed_ops[OP_COUNT] = {OF_ALL_TYPES OPS_OF_INTEGERS(AS_TEXT)
                                                     OPS_OF_SIGNED(AS_TEXT) OPS_OF_INT64(AS_TEXT)};
static const char *const unsigned_ops[OP_COUNT] = {OF_ALL_TYPES OPS_OF_INTEGERS(AS_TEXT)
                                                       OPS_OF_UNSIGNED(AS_TEXT)};
static const char *const float_ops[OP_COUNT] = {OF_ALL_TYPES OPS_OF_FLOATS(AS_TEXT)
                                                    OPS_OF_FLOAT64(AS_TEXT)};

void write_op(text_t *out, const char *target, op_t op, dtype_t dtype, const char *a, const char *b,
              const char *c)
{
    if (op == OP_REAL || op == OP_IMAG) {
        text_add(out, "%s = %s.%s;\n", target, a, op == OP_REAL ? "real" : "imag");
        return;
    }
    if (op == OP_COMPLEX) {
        text_add(out, "%s.real = %s; %s.imag = %s;\n", target, a, target, b);
        return;
    }
    const char *const *texts = dtype_is_signed(dtype) ? signed_ops : unsigned_ops;
    if (dtype_is_float(dtype))
        texts = float_ops;
    text_add(
        out,
        "{ typedef %s T; typedef %s U; const auto a = %s; const T b = %s, c = %s; %s = (%s); }\n",
        type_names[dtype], dtype_size(dtype) == 8 ? "u64" : "u32", a, b, c, target, texts[op]);
}

static short_string_t value_name(int position)
{
    return position == NO_VALUE ? (short_string_t){"0"} : format_short("v%d", position);
}

static void write_cast(const writer_t *writer, const instruction_t *cast, int position)
{
    const dtype_t from = writer->kernel->code.items[cast->arg[0]].dtype, to = cast->dtype;
    if (from == DTYPE_FLOAT16 || to == DTYPE_FLOAT16)
        text_add(writer->out, "v%d = %s(v%d);\n", position,
                 to == DTYPE_FLOAT16 ? "half_from_double" : "half_to_float", cast->arg[0]);
    else if (dtype_is_float(from) && !dtype_is_float(to))
        text_add(writer->out,
                 "{ typedef %s T; typedef %s R; const R LEAST = (R)" BITS ", MOST = (R)~LEAST;"
                 " const T a = v%d; v%d = %s; }\n",
                 type_names[from], type_names[to], (uint64_t)fold_identity(OP_MAXIMUM, to),
                 cast->arg[0], position, SATURATED(AS_ONE_TEXT));
    else
        text_add(writer->out, "v%d = (%s)v%d;\n", position, type_names[to], cast->arg[0]);
}

/* `bits` is an expression for the bits of a value. */
static void write_from_bits(text_t *out, int position, dtype_t dtype, const char *bits)
{
    if (dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64)
        text_add(out, "v%d = %s_from_bits(%s);\n", position, type_names[dtype], bits);
    else
        text_add(out, "v%d = (%s)%s;\n", position, type_names[dtype], bits);
}

static void write_bitcast(const writer_t *writer, const instruction_t *cast, int position)
{
    const dtype_t from = writer->kernel->code.items[cast->arg[0]].dtype;
    const short_string_t bits =
        from == DTYPE_FLOAT32 || from == DTYPE_FLOAT64
            ? format_short("%s_to_bits(v%d)", type_names[from], cast->arg[0])
            : value_name(cast->arg[0]);
    write_from_bits(writer->out, position, cast->dtype, bits.chars);
}

/* Opens loops in which `tap` is each element of the window in turn; the caller closes one brace. */
static void open_taps(text_t *out, const window_t *window)
{
    for (int axis = 0; axis < window->rank; axis++)
        text_add(out, "for (int k%d = 0; k%d < %" PRId64 "; k%d++) ", axis, axis,
                 window->size[axis], axis);
    text_add(out, "{ const i64 at = 0");
    for (int axis = 0; axis < window->rank; axis++)
        text_add(out, " + k%d * " I64, axis, window->stride[axis]);
    text_add(out, "; const auto tap = in[at];\n");
}

/* Halves the range that holds the answer, and draws its ends in to taps that are really there. That
 * takes about as many rounds as the number of different taps has bits. */
static void write_rank(text_t *out, const window_t *window, const instruction_t *rank, int position)
{
    const char *type = type_names[rank->dtype];
    text_add(out,
             "typedef %s T; typedef %s U; T low = (%s)" BITS ", high = (%s)" BITS ";\n"
             "while (low < high) { const T middle = low + (T)(((U)high - (U)low) / 2);\n"
             "T under = low, over = high; int below = 0;\n",
             dtype_size(rank->dtype) < 4 ? "i32" : type,
             dtype_size(rank->dtype) == 8 ? "u64" : "u32", type,
             (uint64_t)fold_identity(OP_MAXIMUM, rank->dtype), type,
             (uint64_t)fold_identity(OP_MINIMUM, rank->dtype));
    /* A batch of long lines has few threads, so each needs many loads under way. */
    if (window->rank == 1)
        text_add(out, "#pragma unroll 32\n");
    open_taps(out, window);
    text_add(out,
             "if (tap <= middle) { below++; under = max(under, (T)tap); } else over = min(over, "
             "(T)tap); }\n"
             "if (below > %" PRId64 ") high = under; else low = over; }\nv%d = (%s)low;\n",
             rank->immediate, position, type);
}

static void write_correlate(text_t *out, const window_t *window, const instruction_t *correlate,
                            int position)
{
    text_add(out,
             "const f64 *w = m%d, sign = (f64)v%d; const i64 step = " I64 ";\n"
             "const int last = %" PRId64 ", first = sign != 0 ? last / 2 : last;\n"
             "f64 total = (f64)in[first * step] * w[first];\n"
             "if (sign != 0) for (int k = 0; k < last / 2; k++)\n"
             "total += ((f64)in[k * step] + sign * (f64)in[(last - k) * step]) * w[k];\n"
             "else for (int k = 0; k < last; k++) total += (f64)in[k * step] * w[k];\n"
             "v%d = total;\n",
             correlate->operand[1], correlate->arg[0], window->stride[0], window->size[0] - 1,
             position);
}

static void write_window(const writer_t *writer, const instruction_t *instruction, int position)
{
    static const op_t ops[] = {
        [WINDOW_SUM] = OP_ADD, [WINDOW_MINIMUM] = OP_MINIMUM, [WINDOW_MAXIMUM] = OP_MAXIMUM};
    const window_t *window = &writer->kernel->windows.items[instruction->window];
    text_t *out = writer->out;
    text_add(out, "{ const auto *in = m%d + AT%d;\n", instruction->operand[0],
             instruction->operand[0]);
    if (window->op == WINDOW_RANK) {
        write_rank(out, window, instruction, position);
    } else if (window->op == WINDOW_CORRELATE) {
        write_correlate(out, window, instruction, position);
    } else {
        const short_string_t total = value_name(position);
        text_add(out, "%s = in[0]; bool later = false;\n", total.chars);
        open_taps(out, window);
        text_add(out, "if (later) ");
        write_op(out, total.chars, ops[window->op], instruction->dtype, total.chars, "tap", "0");
        text_add(out, "later = true; }\n");
    }
    text_add(out, "}\n");
}

void write_flush(text_t *out, const instruction_t *fold, int position, bool is_private)
{
    const char *type = type_names[fold->dtype];
    if (fold->op == OP_ADD) /* unsigned, so that sums wrap around */
        type = dtype_size(fold->dtype) == 8 ? "u64" : "u32";
    static const char *const atomics[] = {
        [OP_ADD] = "Add", [OP_MINIMUM] = "Min", [OP_MAXIMUM] = "Max"};
    const char *atomic = atomics[fold->op];
    text_add(out, "if (bin%d >= 0 && total%d != none%d) ", position, position, position);
    if (is_private)
        text_add(out, "private%s((%s *)&bins%d[set][bin%d]", atomic, type, position, position);
    else
        text_add(out, "atomic%s((%s *)(m%d + AT%d + bin%d * " I64 ")", atomic, type,
                 fold->operand[0], fold->operand[0], position, fold->immediate);
    text_add(out, ", (%s)total%d);\n", type, position);
}

bool fold_joins_runs(const writer_t *writer, const instruction_t *fold)
{
    const bool counts = writer->kernel->code.items[fold->arg[0]].action == DO_CONSTANT;
    return counts || !writer->mapping.private_bins;
}

static void write_fold(const writer_t *writer, const instruction_t *fold, int position)
{
    const short_string_t total = format_short("total%d", position);
    text_t *out = writer->out;
    if (fold->bins && !fold_joins_runs(writer, fold)) {
        text_add(out, "bin%d = v%d; total%d = v%d;\n", position, fold->arg[1], position,
                 fold->arg[0]);
        write_flush(out, fold, position, true);
        return;
    }
    if (fold->bins) {
        text_add(out, "if (v%d != bin%d) {\n", fold->arg[1], position);
        write_flush(out, fold, position, writer->mapping.private_bins > 0);
        text_add(out, "bin%d = v%d; total%d = none%d; }\n", position, fold->arg[1], position,
                 position);
    }
    write_op(out, total.chars, fold->op, fold->dtype, total.chars, value_name(fold->arg[0]).chars,
             "0");
}

void write_instruction(const writer_t *writer, int position)
{
    const instruction_t *code = writer->kernel->code.items, *it = &code[position];
    const int operand = it->operand[0];
    text_t *out = writer->out;
    if (it->action < DO_CHECK)
        text_add(out, "%s v%d; ", type_names[it->dtype], position);
    switch (it->action) {
    case DO_CONSTANT:
        write_from_bits(out, position, it->dtype,
                        format_short(BITS, (uint64_t)it->immediate).chars);
        break;
    case DO_INDEX:
        text_add(out, "v%d = WORD%d + AT%d;\n", position, operand, operand);
        break;
    case DO_LOAD:
        if (writer->mapping.pack > 1)
            text_add(out, "v%d = pack%d.item[item];\n", position, position);
        else
            text_add(out, "v%d = m%d[AT%d + " I64 "];\n", position, operand, operand,
                     it->immediate);
        break;
    case DO_GATHER:
        text_add(out, "v%d = m%d[AT%d + v%d];\n", position, operand, operand, it->arg[0]);
        break;
    case DO_OP:
        write_op(out, value_name(position).chars, it->op, code[it->arg[it->op == OP_WHERE]].dtype,
                 value_name(it->arg[0]).chars, value_name(it->arg[1]).chars,
                 value_name(it->arg[2]).chars);
        break;
    case DO_CAST:
        write_cast(writer, it, position);
        break;
    case DO_BITCAST:
        write_bitcast(writer, it, position);
        break;
    case DO_WINDOW:
        write_window(writer, it, position);
        break;
    case DO_SPARSE_DOT:
        text_add(
            out,
            "v%d = 0; for (i64 j = v%d; j < v%d; j++) v%d += m%d[j] * (f64)m%d[AT%d + m%d[j] * " I64
            "];\n",
            position, it->arg[0], it->arg[1], position, it->operand[1], operand, operand,
            it->operand[2], it->immediate);
        break;
    case DO_CHECK:
        text_add(out, "if (!v%d) atomicMax((i32 *)p.w[%d], %" PRId64 ");\n", it->arg[0],
                 PARAMETER_STATUS, it->immediate);
        break;
    case DO_STORE:
        if (writer->mapping.pack > 1)
            text_add(out, "pack%d.item[item] = v%d;\n", position, it->arg[0]);
        else
            text_add(out, "m%d[AT%d] = v%d;\n", operand, operand, it->arg[0]);
        break;
    case DO_FOLD:
        write_fold(writer, it, position);
        break;
    }
}
