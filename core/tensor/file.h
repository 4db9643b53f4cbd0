/* Tensor files: .npy, .npz, .safetensors, PNG and JPEG. Reading goes by content, not by name.
 * Every error names the file. */
#pragma once

#include "tensor/tensor.h"

typedef struct {
  char *key;     /* NULL in a file that is no archive */
  FbType type;   /* row-major; a dtype that we lack shows as the one of ours that holds it */
  char *problem; /* NULL, or why it cannot be loaded, and then @type is unset */

  /* For the format's reader. */
  gint64 start, size; /* of its bytes in the file */
  char encoding;      /* a kind of FbEncoding, and the size of an element */
  int encoded_size;
  struct {
    int bits;        /* of a channel; 0 for what is no picture */
    int orientation; /* as EXIF numbers them, where 1 is as stored */
  } picture;
} FbTensorEntry;

/* An FbTensorEntry for each tensor, in the file's order. Reads headers alone. The array is
 * shared: do not change it. */
GPtrArray *fb_tensor_file_list (const char *path, GError **error);
/* The paths of a checkpoint's archives. @path is one, or a model.safetensors.index.json, or a
 * folder that holds such an index or .safetensors files. */
GPtrArray *fb_tensor_file_list_shards (const char *path, GError **error);
/* In these two, @key may be NULL if the file holds one tensor. The type is row-major, and that of
 * a picture is f32 [1, C, H, W], upright. The tensor may have other strides, and may be a read-only
 * mapping of the file. */
gboolean fb_tensor_file_type (const char *path, const char *key, FbType *type, GError **error);
FbTensor *fb_tensor_file_load (const char *path, const char *key, GError **error);
/* The same for an input of @wanted, which may be NULL or have rank 0. A picture then counts from 0
 * to 255 if @wanted holds integers, and stays as it is stored if only that fits @wanted, and not
 * the upright one. @entry gets no key. */
gboolean fb_tensor_file_find (const char *path, const char *key, const FbType *wanted,
                              FbTensorEntry *entry, GError **error);
FbTensor *fb_tensor_file_load_for (const char *path, const char *key, const FbType *wanted,
                                   GError **error);
/* Whether @found can fill an input of @wanted: the shapes differ by axes of extent 1 at most. */
gboolean fb_tensor_file_fits (const FbType *found, const FbType *wanted);

/* Writes host tensors of any layout in the format that the suffix of @path names. Only .npz and
 * .safetensors take several, and use @keys. NumPy's formats get bf16 and FP8 as f32. A picture is
 * [C, H, W] with 1, 3 or 4 channels from 0 to 1, or integers to 255. On failure an older file stays
 * whole. */
gboolean fb_tensor_file_save (const char *path, const char *const *keys,
                              const FbTensor *const *tensors, guint n_tensors, GError **error);
/* Gives tensor @index for the caller to free, or fails. */
typedef FbTensor *(*FbTensorLoadFunc) (guint index, gpointer data, GError **error);
/* The same for a .safetensors file of tensors that need not all fit in memory. Each is asked for
 * once, and has the dtype and shape of its entry in @types. */
gboolean fb_safetensors_save_each (const char *path, const char *const *keys, const FbType *types,
                                   guint n_tensors, FbTensorLoadFunc load, gpointer data,
                                   GError **error);
/* Whether the name ends as that of a tensor file does, a pickle's included. */
gboolean fb_tensor_file_has_suffix (const char *path);
