"""Entry point of the dashboard. Start it with `streamlit run app.py`."""

import streamlit as st

if __name__ == "__main__":
    from pages.ui import navigation

    navigation.run_app()
else:
    # Streamlit first imports this file to find the ASGI app, then runs it for each page view.
    from pages.ui.middleware import MIDDLEWARE

    app = st.App(__file__, middleware=MIDDLEWARE)
