"""Google Sheets and Drive."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from .base import GoogleBaseHook

# Keywords for reading and writing cells: each one's name in the API, and its default.
_READING = {
    "value_render_option": ("valueRenderOption", "FORMATTED_VALUE"),
    "date_time_render_option": ("dateTimeRenderOption", "SERIAL_NUMBER"),
    "major_dimension": ("majorDimension", "DIMENSION_UNSPECIFIED"),
}
_WRITING = {
    "value_input_option": ("valueInputOption", "RAW"),
    "include_values_in_response": ("includeValuesInResponse", False),
    "value_render_option": ("responseValueRenderOption", "FORMATTED_VALUE"),
    "date_time_render_option": ("responseDateTimeRenderOption", "SERIAL_NUMBER"),
}


def _options(known: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    return {**dict(known.values()), **{known[name][0]: value for name, value in chosen.items()}}


class _WorkspaceHook(GoogleBaseHook):
    requires = ("google-api-python-client",)
    _api = ""
    api_version = ""

    @cached_property
    def _service(self) -> Any:
        from googleapiclient.discovery import build

        return build(self._api, self.api_version, credentials=self.get_credentials(), cache_discovery=False)

    def get_conn(self) -> Any:
        return self._service

    def _send(self, request: Any) -> Any:
        return request.execute(num_retries=self.num_retries)


class GSheetsHook(_WorkspaceHook):
    _api = "sheets"

    def __init__(self, gcp_conn_id: str = "google_cloud_default", api_version: str = "v4", **kwargs: Any) -> None:
        super().__init__(gcp_conn_id, **kwargs)
        self.api_version = api_version

    def _values(self, action: str, spreadsheet_id: str, **request: Any) -> Any:
        return self._send(
            getattr(self._service.spreadsheets().values(), action)(spreadsheetId=spreadsheet_id, **request)
        )

    def get_values(self, spreadsheet_id: str, range_: str, **options: Any) -> Any:
        return self._values("get", spreadsheet_id, range=range_, **_options(_READING, options)).get("values", [])

    def batch_get_values(self, spreadsheet_id: str, ranges: list[str], **options: Any) -> Any:
        return self._values("batchGet", spreadsheet_id, ranges=ranges, **_options(_READING, options))

    def update_values(
        self, spreadsheet_id: str, range_: str, values: Any, major_dimension: str = "ROWS", **options: Any
    ) -> Any:
        body = {"range": range_, "majorDimension": major_dimension, "values": values}
        return self._values("update", spreadsheet_id, range=range_, body=body, **_options(_WRITING, options))

    def append_values(
        self, spreadsheet_id: str, range_: str, values: Any, major_dimension: str = "ROWS", **options: Any
    ) -> Any:
        body = {"range": range_, "majorDimension": major_dimension, "values": values}
        known = {**_WRITING, "insert_data_option": ("insertDataOption", "OVERWRITE")}
        return self._values("append", spreadsheet_id, range=range_, body=body, **_options(known, options))

    def clear(self, spreadsheet_id: str, range_: str) -> Any:
        return self._values("clear", spreadsheet_id, range=range_)

    def get_spreadsheet(self, spreadsheet_id: str) -> Any:
        return self._send(self._service.spreadsheets().get(spreadsheetId=spreadsheet_id))

    def get_sheet_titles(self, spreadsheet_id: str, sheet_filter: list[str] | None = None) -> list[str]:
        titles = [sheet["properties"]["title"] for sheet in self.get_spreadsheet(spreadsheet_id)["sheets"]]
        return [title for title in titles if not sheet_filter or title in sheet_filter]

    def create_spreadsheet(self, spreadsheet: dict[str, Any]) -> Any:
        return self._send(self._service.spreadsheets().create(body=spreadsheet))


class GoogleDriveHook(_WorkspaceHook):
    _api = "drive"

    def __init__(self, api_version: str = "v3", gcp_conn_id: str = "google_cloud_default", **kwargs: Any) -> None:
        super().__init__(gcp_conn_id, **kwargs)
        self.api_version = api_version

    def _create(self, name: str, parent: str, media: Any = None, **more: str) -> Any:
        body = {"name": name, "parents": [parent], **more}
        return self._send(
            self._service.files().create(body=body, media_body=media, fields="id", supportsAllDrives=True)
        )["id"]

    def _folder(self, name: str, parent: str) -> Any:
        kind, quoted = "application/vnd.google-apps.folder", name.replace("\\", "\\\\").replace("'", "\\'")
        query = f"trashed=false and mimeType='{kind}' and name='{quoted}' and '{parent}' in parents"
        search = self._service.files().list(q=query, includeItemsFromAllDrives=True, supportsAllDrives=True)
        found = self._send(search).get("files")
        return found[0]["id"] if found else self._create(name, parent, mimeType=kind)

    def upload_file(
        self,
        local_location: str,
        remote_location: str,
        chunk_size: int = 100 << 20,
        resumable: bool = False,
        folder_id: str = "root",
        show_full_target_path: bool = True,
    ) -> Any:
        from googleapiclient.http import MediaFileUpload

        *folders, name = remote_location.split("/")
        for folder in filter(None, folders):
            folder_id = self._folder(folder, folder_id)
        return self._create(name, folder_id, MediaFileUpload(local_location, chunksize=chunk_size, resumable=resumable))

    def download_file(self, file_id: str, file_handle: Any, chunk_size: int = 100 << 20) -> None:
        from googleapiclient.http import MediaIoBaseDownload

        download = MediaIoBaseDownload(file_handle, self._service.files().get_media(fileId=file_id), chunk_size)
        while not download.next_chunk()[1]:
            pass
        file_handle.flush()
