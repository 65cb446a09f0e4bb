"""The gates that the pipeline counts for any step, or that many steps share. A step declares its own in `gates`."""

COMMON_GATES = {
    # The text
    "below_min_tokens": "The text was too short to be worth it",
    "below_min_size": "The text was too short to be worth it",
    "below_output_floor": "The text was too short to be worth it",
    "over_max_lines": "The output had too many lines to go through in time",
    "json_parse_failed": "The output looked like JSON, but was not valid",
    "within_keep_recent": "Every output was still among the newest, which are kept",
    "no_candidate": "Nothing that it could remove had been read by the model yet",
    # What is protected
    "skip_file_read": "The output was a file that the agent read, and may need to quote exactly",
    "instructions": "The output held instructions, such as a skill",
    "user_message": "The text was the user's own words",
    "exempt_tool": "The tool is listed in exempt_tools",
    "unknown_call": "The call that gave the output could not be found",
    "already_marked": "The text already held a marker",
    "kept_verbatim_after_expand": "The model had asked for this text back",
    "no_recovery_tool": "The model would have had no way to ask for the text back",
    # The thread
    "bound_thread": "The model signs its thinking against the history, which therefore cannot change",
    "side_request": "The request was an aside, such as for a title, and no step of the conversation",
    "cached_prefix": "Changing cached text would have cost more than it had saved so far",
    "unpriced_model": "The model has no known price, so a cache rewrite could not be weighed",
    "thread_began_earlier": "The thread began before this was switched on, and keeps what it began with",
    # The result
    "no_change": "There was nothing to change",
    "no_gain": "The result was no shorter",
    "marker_no_win": "The note in its place would have taken up most of the saving",
    "grew": "The result was longer, so the edit was undone",
    "content_would_change": "The shorter form would not have said exactly the same",
    "deadline": "It ran out of time",
    "error": "It failed, and the text went out as it was",
}
