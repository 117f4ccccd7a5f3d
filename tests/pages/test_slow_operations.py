"""Feedback during slow operations: the progress bar, and the Prepare button of large downloads."""

from streamlit.testing.v1 import AppTest

from pages.ui import widgets


def get_download_labels(dashboard):
    return [button.proto.label for button in dashboard.app.get("download_button")]


def test_progress_is_shown_while_a_call_blocks_without_reporting():
    # AppTest runs this function's source as a script, so it needs its own imports.
    def render_blocking_page():
        import threading

        import streamlit as st

        from pages.ui import widgets
        from segmentation.common.progress import report_progress

        with widgets.show_progress_and_errors():
            report_progress("Opening the workbook", 0)
            for thread in threading.enumerate():
                if isinstance(thread, threading.Timer):
                    thread.join()
            st.stop()

    app = AppTest.from_function(render_blocking_page, default_timeout=60).run()
    assert "Opening the workbook" in app.get("progress")[0].proto.text


def test_large_download_is_prepared_first(loaded_dashboard, monkeypatch):
    monkeypatch.setattr(widgets, "CSV_CELLS_PER_SECOND", 100)
    loaded_dashboard.open_page("export")
    assert "Download CSV" not in get_download_labels(loaded_dashboard)
    assert "Saved segmentation" in get_download_labels(loaded_dashboard)
    loaded_dashboard.click_button("Prepare: Download CSV")
    assert "Download CSV" in get_download_labels(loaded_dashboard)
    assert len(loaded_dashboard.project.state.campaigns) == 1

    loaded_dashboard.open_page("new_customers", "A file").click_button("Try sample new customers")
    assert get_download_labels(loaded_dashboard) == []
    loaded_dashboard.click_button("Prepare: Download them labelled")
    assert get_download_labels(loaded_dashboard) == ["Download them labelled"]
