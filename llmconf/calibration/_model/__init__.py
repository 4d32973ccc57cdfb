"""The Platt model of a document class: how it is applied, and how it is fitted."""
