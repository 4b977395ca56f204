"""Where rows come from: folders of files, raw logs and catalog tables."""
