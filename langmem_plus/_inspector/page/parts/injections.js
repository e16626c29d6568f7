// The two parts of what an injection gave.

export const hitsOf = (injection) => injection.kept.filter(({ verdict }) => verdict !== "brief");
export const briefOf = (injection) => injection.kept.filter(({ verdict }) => verdict === "brief");
