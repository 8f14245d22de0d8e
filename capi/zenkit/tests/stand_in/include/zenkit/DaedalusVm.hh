#error "the drop-in's header should have been found first"
