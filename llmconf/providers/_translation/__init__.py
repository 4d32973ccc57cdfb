"""Write the caller's request again for another model, on the same API or another.

Each API's file reads its requests into a `Conversation`, and writes one as a request. Whatever a
`Conversation` has no place for, such as one provider's own options, is thereby left behind.
"""
