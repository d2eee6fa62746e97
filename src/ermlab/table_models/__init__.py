"""Models on tables: fitting, predicting and exporting."""
