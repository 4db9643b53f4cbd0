#include "run/control.h"
#include "run/dialogs.h"
#include "tensor/file.h"

typedef struct {
  FbDocument *document;
  GPtrArray *keys, *handles, *tensors;
  char *path;
} Save;

static void
save_free (gpointer data)
{
  Save *save = data;

  g_object_unref (save->document);
  g_ptr_array_unref (save->keys);
  g_ptr_array_unref (save->handles);
  g_ptr_array_unref (save->tensors);
  g_free (save->path);
  g_free (save);
}

static Save *
save_new (FbRunner *runner)
{
  Save *save = g_new0 (Save, 1);

  save->document = g_object_ref (fb_runner_get_document (runner));
  save->keys = g_ptr_array_new_with_free_func (g_free);
  save->handles = g_ptr_array_new_with_free_func (g_object_unref);
  save->tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  return save;
}

static void
finish (Save *save, const GError *error)
{
  g_autofree char *name = g_filename_display_basename (save->path);

  if (error)
    fb_document_notice (save->document, "Not saved: %s", error->message);
  else
    fb_document_notice (save->document, "Saved %s", name);
  save_free (save);
  g_application_release (g_application_get_default ());
}

static void
write_in_thread (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  Save *save = data;
  GError *error = NULL;

  if (fb_tensor_file_save (save->path, (const char *const *)save->keys->pdata,
                           (const FbTensor *const *)save->tensors->pdata, save->tensors->len,
                           &error))
    g_task_return_boolean (task, TRUE);
  else
    g_task_return_error (task, error);
}

static void
on_written (GObject *source, GAsyncResult *result, gpointer data)
{
  g_autoptr (GError) error = NULL;

  g_task_propagate_boolean (G_TASK (result), &error);
  finish (data, error);
}

static void
on_downloaded (GObject *source, GAsyncResult *result, gpointer data)
{
  Save *save = data;
  g_autoptr (GError) error = NULL;
  FbTensor *tensor = fb_handle_read_finish (result, &error);

  if (!tensor) {
    finish (save, error);
    return;
  }
  g_ptr_array_add (save->tensors, tensor);
  if (save->tensors->len < save->handles->len) {
    fb_handle_download (save->handles->pdata[save->tensors->len], NULL, on_downloaded, save);
    return;
  }

  g_autoptr (GTask) task = g_task_new (NULL, NULL, on_written, save);
  g_task_set_task_data (task, save, NULL);
  g_task_run_in_thread (task, write_in_thread);
}

static void
on_chosen (gpointer runner, const char *path)
{
  Save *save = g_object_steal_data (runner, "save");

  save->path = g_strdup (path);
  g_application_hold (g_application_get_default ());
  fb_handle_download (save->handles->pdata[0], NULL, on_downloaded, save);
}

/* The runner keeps @save while the dialog is up, so that a cancelled one is freed too. */
static void
ask (FbRunner *runner, Save *save, const char *title, const char *stem, const char *suffix)
{
  g_autofree char *name = g_strdelimit (g_strconcat (stem, suffix, NULL), ":/", '-');

  g_object_set_data_full (G_OBJECT (runner), "save", save, save_free);
  fb_choose_file (title, name, on_chosen, runner);
}

void
fb_save_outputs (FbRunner *runner)
{
  FbDocument *document = fb_runner_get_document (runner);
  JsonObject *outputs = fb_json_get_object (fb_runner_get_report (runner), "outputs");

  if (!outputs || json_object_get_size (outputs) == 0 || fb_runner_is_stale (runner)) {
    fb_document_notice (document, "There are no current outputs to save. Run the graph first");
    return;
  }

  Save *save = save_new (runner);
  FB_JSON_EACH_MEMBER (id, output, outputs) {
    g_ptr_array_add (save->keys, g_strdup (id));
    g_ptr_array_add (save->handles,
                     fb_handle_new (fb_runner_get_client (runner), id, FB_PROBE_SOON));
  }
  ask (runner, save, "Save Outputs", fb_document_get_name (document), "-outputs.safetensors");
}

void
fb_save_tensor (FbRunner *runner, FbHandle *handle, const char *name)
{
  Save *save = save_new (runner);

  g_ptr_array_add (save->keys, g_strdup (name));
  g_ptr_array_add (save->handles, g_object_ref (handle));
  ask (runner, save, "Save Tensor", name, ".npy");
}
