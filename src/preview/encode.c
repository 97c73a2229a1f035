#include "preview/encode.h"

#include <png.h>
#include <string.h>

#include "base/mem.h"

_Static_assert(sizeof(colour_t) == 3, "a row of the canvas is a row of the PNG");

static void on_error(png_structp png, png_const_charp message)
{
    diag_record(png_get_error_ptr(png), STATUS_FAILED, "cannot encode the picture: %s", message);
    png_longjmp(png, 1);
}

static void on_bytes(png_structp png, png_bytep data, size_t count)
{
    text_t *bytes = png_get_io_ptr(png);
    bytes->chars = mem_grow(bytes->chars, &bytes->capacity, bytes->length + (int64_t)count, 1);
    memcpy(bytes->chars + bytes->length, data, count);
    bytes->length += (int64_t)count;
}

static void on_flush(png_structp png)
{
    (void)png;
}

static status_t write_chunks(png_structp png, png_infop info, const canvas_t *canvas,
                             const char *description)
{
    if (setjmp(png_jmpbuf(png)))
        return STATUS_FAILED;
    png_text texts[] = {
        {.compression = PNG_TEXT_COMPRESSION_NONE,
         .key = "Software",
         .text = "h5mill " H5MILL_VERSION},
        {.compression = PNG_ITXT_COMPRESSION_NONE,
         .key = "Description",
         .text = (char *)description},
    };
    png_set_IHDR(png, info, (png_uint_32)canvas->width, (png_uint_32)canvas->height, 8,
                 PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_set_text(png, info, texts, (int)COUNT_OF(texts));
    /* The colours are few and repeat exactly, which differences between pixels would hide. */
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
    png_write_info(png, info);
    for (int64_t y = 0; y < canvas->height; y++)
        png_write_row(png, (png_const_bytep)(canvas->pixels + y * canvas->width));
    png_write_end(png, NULL);
    return STATUS_OK;
}

status_t encode_png(const canvas_t *canvas, const char *description, text_t *bytes, diag_t *diag)
{
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, diag, on_error, NULL);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    status_t status = STATUS_OK;
    if (info) {
        png_set_write_fn(png, bytes, on_bytes, on_flush);
        status = write_chunks(png, info, canvas, description);
    } else {
        status = FAIL(diag, "cannot start libpng");
    }
    png_destroy_write_struct(&png, &info);
    return status;
}
