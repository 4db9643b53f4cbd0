/* What file.c asks of each format. Errors here do not name the file. */
#pragma once

#include "base/error.h"
#include "tensor/file.h"

#include <stdio.h>

typedef struct {
  FILE *stream; /* at the start */
  gint64 size;
} FbSource;

typedef struct {
  /* Appends to @entries, each with all that load needs to go straight to it. */
  gboolean (*list) (FbSource *source, GPtrArray *entries, GError **error);
  /* @entry came from list, and has no problem. */
  FbTensor *(*load) (FbSource *source, const FbTensorEntry *entry, GError **error);
} FbReader;

extern const FbReader fb_npy_reader, fb_npz_reader, fb_safetensors_reader, fb_picture_reader;

/* A write that fails may leave only the stream's error flag to say so. */
typedef gboolean FbWriter (FILE *stream, const char *const *keys, const FbTensor *const *tensors,
                           guint n_tensors, GError **error);

FbWriter fb_npy_write, fb_npz_write, fb_safetensors_write, fb_png_write, fb_jpeg_write;

/* Replaces the file @name with what @write writes, whole or not at all. */
gboolean fb_replace_file (const char *name, gboolean (*write) (FILE *, gpointer, GError **),
                          gpointer data, GError **error);

/* Takes @problem, which may be NULL. */
FbTensorEntry *fb_entries_add (GPtrArray *entries, const char *key, const FbType *type,
                               GError *problem);
/* Refuses a shape outside the limits of a tensor. Rank 0 becomes [1]. */
gboolean fb_stored_type (FbDtype dtype, int rank, const gint64 *shape, FbType *type,
                         GError **error);
/* @tensor as a row-major one of @dtype: a view if it already is. */
FbTensor *fb_stored_form (const FbTensor *tensor, FbDtype dtype, GError **error);
gboolean fb_refuse_torch_pickle (GError **error);
/* Puts the file's name before the message, and into any line of Python that it suggests. */
void fb_name_tensor_file (GError **error, const char *path, const char *key);
/* Makes the entry of a picture what fb_tensor_file_find promises for @wanted. */
void fb_picture_adapt (FbTensorEntry *entry, const FbType *wanted);
/* From 1 to 8, by the TIFF header at @start. 1 if it does not say. */
int fb_exif_read_orientation (FILE *stream, gint64 start);

/* How a file spells its elements, where that is not how we do. */
typedef struct {
  char kind; /* 'f', 'i', 'u' or 'b', as NumPy has them */
  int size;
  gboolean swapped;
} FbEncoding;

/* The dtype of ours that holds such elements. FALSE if there is none. */
gboolean fb_encoding_dtype (FbEncoding encoding, FbDtype *dtype);

/* Reads exactly @size bytes, or fails. */
typedef gboolean (*FbReadFunc) (gpointer from, void *to, gsize size, GError **error);
gboolean fb_read_stream (gpointer stream, void *to, gsize size, GError **error);
/* Reads the elements of the dense @type, in memory order. */
FbTensor *fb_read_elements (FbReadFunc read, gpointer from, FbEncoding encoding, const FbType *type,
                            GError **error);

typedef struct {
  FbType type; /* with the file's strides */
  FbEncoding encoding;
} FbNpyHeader;

/* Also checks it against @size, that of the whole .npy file. */
gboolean fb_npy_read_header (FbReadFunc read, gpointer from, gint64 size, FbNpyHeader *header,
                             GError **error);
/* The data to follow the header, which is appended to @header. */
FbTensor *fb_npy_prepare (const FbTensor *tensor, GString *header, GError **error);
