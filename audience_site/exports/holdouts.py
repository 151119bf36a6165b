from audience_site.audiences.holdouts import note_frozen as note_frozen
