"""What the methods give and take: clusterings, graphs and forests, and how they are stored."""
